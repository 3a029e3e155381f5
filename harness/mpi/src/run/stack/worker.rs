//! Builds the worker and the planted faults for one library, on first use, and caches them.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail};
use layerfuzz_core::process::{self, Limits};
use layerfuzz_core::{digest, environment, scratch};
use layerfuzz_faults::mpi::{FAULTS, HEADER};
use layerfuzz_rank::SIBLING_SOURCE_PATH;

use super::Wrapper;

/// These would pick another MPI than the wrapper's, or bring in the flags of an enclosing build.
const UNSET: [&str; 7] = [
    "MPI_PKG_CONFIG",
    "CRAY_MPICH_DIR",
    "RUSTFLAGS",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_BUILD_TARGET",
    "CARGO_BUILD_BUILD_DIR",
    "CFLAGS",
];

pub fn build(wrapper: &Wrapper) -> Result<PathBuf> {
    build_target(wrapper, &["--bin", "layerfuzz-rank"], "layerfuzz-rank")
}

/// The worker as a shared library.
pub fn build_embedded(wrapper: &Wrapper) -> Result<PathBuf> {
    build_target(wrapper, &["--lib", "--crate-type", "cdylib"], "liblayerfuzz_rank.so")
}

fn build_target(wrapper: &Wrapper, target: &[&str], file: &str) -> Result<PathBuf> {
    let mut files = layerfuzz_rank::worker_source();
    let sibling = wrapper.api.description();
    files.extend(sibling.map(|it| (SIBLING_SOURCE_PATH.into(), it.worker_source.as_bytes())));
    let source = Vec::from_iter(
        files.iter().flat_map(|(_, content)| *content).chain(file.as_bytes()).copied(),
    );
    cached("rank", wrapper, &source, |folder| {
        eprintln!("Building the worker for {}, which is done once.", wrapper.label());
        for (path, content) in files {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, content)?;
        }
        let mut links = wrapper.run_paths();
        if sibling.is_some() {
            // Most calls are looked up by name, so the linker sees no need for a library.
            let is_link = |word: &&String| word.starts_with("-L") || word.starts_with("-l");
            links.push("-Wl,--no-as-needed,-Bdynamic".to_owned());
            links.extend(wrapper.words.iter().filter(is_link).cloned());
        } else {
            // One target folder serves every MPI, but mpi-sys does not notice when the MPI changes.
            let clean = ["clean", "--release", "--package", "mpi-sys"];
            cargo(wrapper, folder, &clean, &[])?;
        }
        let links = Vec::from_iter(links.iter().map(|flag| format!("-Clink-arg={flag}")));
        let feature = if sibling.is_some() { "worker" } else { "mpi" };
        let build = [&["rustc", "--release", "--features", feature], target, &["--"]].concat();
        cargo(wrapper, folder, &build, &links)?;
        Ok(folder.join("target/release").join(file))
    })
    .with_context(|| format!("cannot build the worker for {}", wrapper.label()))
}

pub fn build_faults(wrapper: &Wrapper, names: &[String], is_first: bool) -> Result<Vec<PathBuf>> {
    let mut libraries = Vec::new();
    for name in names {
        let planted = FAULTS.iter().find(|planted| planted.fault.name == name);
        let planted = planted.ok_or_else(|| {
            anyhow!("there is no MPI fault `{name}`; `layerfuzz doctor` lists them")
        })?;
        let source = planted.source_for(wrapper.api.name());
        if let Some(source) = source.filter(|_| planted.every_stack || is_first) {
            libraries.push(build_preload(wrapper, source)?);
        }
    }
    Ok(libraries)
}

pub fn build_preload(wrapper: &Wrapper, source: &str) -> Result<PathBuf> {
    cached("preload", wrapper, [HEADER, source].concat().as_bytes(), |folder| {
        fs::write(folder.join("fault.h"), HEADER)?;
        fs::write(folder.join("preload.c"), source)?;
        let words = ["-O1", "-shared", "-fPIC", "preload.c", "-o", "preload.so"].map(String::from);
        wrapper.compile(
            folder,
            &[&words[..], &wrapper.run_paths(), &Vec::from_iter(wrapper.libraries())].concat(),
        )?;
        Ok(folder.join("preload.so"))
    })
}

pub fn cache_folder() -> Result<PathBuf> {
    let root = std::env::var_os("LAYERFUZZ_CACHE")
        .map(PathBuf::from)
        .or(dirs::cache_dir().map(|cache| cache.join("layerfuzz")));
    Ok(std::path::absolute(root.context("there is no cache folder; set LAYERFUZZ_CACHE")?)?)
}

/// What `make` builds from `source` for this MPI. It works in a folder that it has to itself.
fn cached(
    kind: &str,
    wrapper: &Wrapper,
    source: &[u8],
    make: impl FnOnce(&Path) -> Result<PathBuf>,
) -> Result<PathBuf> {
    let root = cache_folder()?;
    // An upgrade in place leaves the wrapper's words as they were, but not the header.
    let name = wrapper.api.description().map_or("mpi.h", |it| it.header);
    let header = wrapper.folders("-I").iter().find_map(|folder| fs::read(folder.join(name)).ok());
    let key =
        digest([source, wrapper.words.join(" ").as_bytes(), &header.unwrap_or_default()].concat());
    let (product, folder) =
        (root.join(format!("layerfuzz-{kind}-{key}")), root.join("build").join(kind));
    if product.exists() {
        return Ok(product);
    }
    let lock = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("lock")));
    let lock = lock.with_context(|| {
        format!("cannot write to the cache folder {} (set LAYERFUZZ_CACHE)", root.display())
    })?;
    lock.lock()?;
    if !product.try_exists()? {
        match fs::remove_dir_all(folder.join("src")) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            _ => fs::rename(make(&folder)?, &product)?,
        }
    }
    Ok(product)
}

fn cargo(wrapper: &Wrapper, folder: &Path, args: &[&str], more: &[String]) -> Result<()> {
    let mut command = Command::new("cargo");
    command.args(args).args(more).current_dir(folder).envs(wrapper.environment());
    command.env("MPICC", &wrapper.path).env("CARGO_TARGET_DIR", folder.join("target"));
    for name in UNSET {
        command.env_remove(name);
    }
    // Compilers put their temporary files there, and fail obscurely if they cannot.
    let scratch = scratch::folder()?;
    let built = process::run(command.env("TMPDIR", scratch.path()), Limits::seconds(3600))?;
    if !built.succeeded() {
        let output = built.stderr_text();
        let cause = environment::shortage_in(&output);
        let needs = match wrapper.api.description() {
            Some(it) => format!("it needs cargo and a C compiler; for {}, {}", it.name, it.advice),
            None => "it needs cargo, a C compiler and libclang".to_owned(),
        };
        bail!("{}\n{output}", cause.unwrap_or(needs));
    }
    Ok(())
}
