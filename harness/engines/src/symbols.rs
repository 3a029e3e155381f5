//! Finds the function that an offset in a module lies in.

use wasmparser::{KnownCustom, Name, Parser, Payload, TypeRef};

/// The function's name, or its index if the module gives it none.
pub fn function_at(wasm: &[u8], offset: usize) -> Option<String> {
    let (mut count, mut found) = (0, None);
    for payload in Parser::new(0).parse_all(wasm).map_while(Result::ok) {
        match payload {
            Payload::ImportSection(section) => {
                let imports = section.into_imports().map_while(Result::ok);
                count += imports.filter(|it| matches!(it.ty, TypeRef::Func(_))).count() as u32;
            }
            Payload::CodeSectionEntry(body) => {
                found = found.or(body.range().contains(&offset).then_some(count));
                count += 1;
            }
            Payload::CustomSection(section) => {
                let KnownCustom::Name(subsections) = section.as_known() else { continue };
                for subsection in subsections.into_iter().map_while(Result::ok) {
                    let Name::Function(names) = subsection else { continue };
                    let mut names = names.into_iter().map_while(Result::ok);
                    if let Some(naming) = names.find(|it| Some(it.index) == found) {
                        return Some(naming.name.to_owned());
                    }
                }
            }
            _ => {}
        }
    }
    found.map(|index| format!("function {index}"))
}
