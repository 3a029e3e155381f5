//! Holds the folders of the crate to the order that `lib.rs` lists them in.

use std::path::{Path, PathBuf};

use crate::run::tool::regex;

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    if !folder.is_dir() {
        return vec![folder.with_extension("rs")];
    }
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|it| it == "rs")).collect()
}

#[test]
fn each_folder_imports_only_from_those_before_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (row, import) = (regex(r"(?m)^//! \| `(\w+)`"), regex(r"\bcrate::(\w+|\{[^}]*)"));
    let rows = row.captures_iter(include_str!("../../lib.rs"));
    let folders = Vec::from_iter(rows.map(|row| row[1].to_owned()));
    assert_eq!(source.read_dir().unwrap().count(), folders.len() + 1);
    for (position, folder) in folders.iter().enumerate() {
        for file in rust_files(&source.join(folder)) {
            for used in import.captures_iter(&std::fs::read_to_string(&file).unwrap()) {
                let mut names = used[1].trim_start_matches('{').split(',').map(str::trim);
                let is_allowed = names.all(|name| folders[..=position].iter().any(|it| it == name));
                assert!(is_allowed, "{file:?} imports {}", &used[0]);
            }
        }
    }
}
