//! A library's compiler wrapper, and what lies beside it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use layerfuzz_core::process::{self, Limits};

use super::Stack;
use crate::sibling::Api;

/// Debian installs several MPIs side by side under the longer names.
const NAMES: [&str; 3] = ["mpicc.openmpi", "mpicc.mpich", "mpicc"];

/// How the file name of every MPI's library starts.
const MPI_LIBRARY: &str = "libmpi";

#[derive(Clone, Debug)]
pub struct Wrapper {
    pub path: PathBuf,
    /// The command that it stands for.
    pub words: Vec<String>,
    pub api: Api,
}

/// How a user's program finds a stack's library.
#[derive(PartialEq)]
pub enum Linkage {
    Direct,
    /// Only with this `LD_LIBRARY_PATH`.
    ThroughPath(String),
    OtherMpi,
    /// It is a script, is linked statically, or loads its MPI later.
    Unknown,
}

impl Wrapper {
    /// The wrappers that were asked for, or else all on the `PATH`, each library once.
    pub fn find(asked: &[PathBuf]) -> Result<Vec<Self>> {
        let found: Vec<Self> = if asked.is_empty() {
            let installed = NAMES.iter().filter_map(|name| which::which(name).ok());
            let (usable, errors): (Vec<_>, Vec<_>) =
                installed.map(|path| Self::open(&path, Api::Mpi)).partition_result();
            match errors.into_iter().next() {
                Some(error) if usable.is_empty() => return Err(error),
                _ => usable,
            }
        } else {
            asked.iter().map(|path| Self::open(path, Api::Mpi)).try_collect()?
        };
        Ok(found.into_iter().unique_by(|wrapper| wrapper.words.clone()).collect())
    }

    /// For a sibling that has no wrapper, `name` is a plain C compiler.
    pub fn open(name: &Path, api: Api) -> Result<Self> {
        let library = api.name();
        let path = which::which(name).map_err(|_| {
            anyhow!("cannot find the {library} compiler wrapper {}", name.display())
        })?;
        if let Some(sibling) = api.description().filter(|it| it.compiler_variable.is_none()) {
            let libraries = sibling.libraries.iter().map(ToString::to_string);
            let words = [path.display().to_string()].into_iter().chain(libraries).collect();
            return Ok(Self { path, words, api });
        }
        let shown = process::run(Command::new(&path).arg("-show"), Limits::seconds(60))?;
        let words = shlex::split(&shown.stdout_text()).unwrap_or_default();
        if !shown.succeeded() || words.is_empty() {
            bail!(
                "{} is no {library} compiler wrapper: `-show` failed. {}",
                path.display(),
                shown.stderr_text().trim()
            );
        }
        Ok(Self { path, words, api })
    }

    /// What the user knows it by.
    pub fn label(&self) -> String {
        let is_plain_compiler = self.libraries().next().is_some();
        if is_plain_compiler { self.api.name().to_owned() } else { self.path.display().to_string() }
    }

    /// A wrapper from another machine's build, as conda's are, may name a compiler that is not
    /// here.
    pub fn environment(&self) -> Vec<(&'static str, &'static str)> {
        match self.api.description() {
            _ if which::which(&self.words[0]).is_ok() => Vec::new(),
            Some(sibling) => Vec::from_iter(sibling.compiler_variable.map(|name| (name, "cc"))),
            None => vec![("OMPI_CC", "cc"), ("MPICH_CC", "cc")],
        }
    }

    /// The flags that must follow a program's files, where no wrapper adds them.
    pub fn libraries(&self) -> impl Iterator<Item = String> {
        self.api.description().into_iter().flat_map(|it| it.libraries).map(ToString::to_string)
    }

    pub fn folders(&self, flag: &str) -> Vec<PathBuf> {
        self.words.iter().filter_map(|word| word.strip_prefix(flag)).map(PathBuf::from).collect()
    }

    /// Not every wrapper records where its library is.
    pub fn run_paths(&self) -> Vec<String> {
        self.folders("-L").iter().map(|folder| format!("-Wl,-rpath,{}", folder.display())).collect()
    }

    /// Compiles in `folder`. An error holds the compiler's output.
    pub fn compile(&self, folder: &Path, args: &[String]) -> Result<()> {
        let mut command = Command::new(&self.path);
        let built = process::run(
            command.envs(self.environment()).args(args).current_dir(folder),
            Limits::seconds(300),
        )?;
        if !built.succeeded() {
            bail!("{} failed:\n{}", self.path.display(), built.stderr_text());
        }
        Ok(())
    }

    pub fn launcher(&self) -> Result<PathBuf> {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let suffix = name.strip_prefix("mpicc").unwrap_or_default();
        let mut beside = ["mpiexec", "mpirun"]
            .into_iter()
            .map(|stem| self.path.with_file_name(format!("{stem}{suffix}")));
        beside.find(|path| path.exists()).with_context(|| {
            format!(
                "there is no mpiexec{suffix} beside {}; name a launcher with --launcher",
                self.path.display()
            )
        })
    }

    /// `worker` is linked against this wrapper's library.
    pub fn linkage(&self, program: &Path, worker: &Path) -> Linkage {
        let (own, listing) = (mpi_libraries(worker), dependencies(program, None));
        let is_own = |listing: &str| !found_in(listing, &[MPI_LIBRARY]).is_disjoint(&own);
        let folders = self.folders("-L").into_iter().map(|it| it.display().to_string());
        let path = folders.chain(std::env::var("LD_LIBRARY_PATH")).join(":");
        if !listing.lines().any(|line| line.trim_start().starts_with(MPI_LIBRARY)) {
            Linkage::Unknown
        } else if is_own(&listing) {
            Linkage::Direct
        } else if is_own(&dependencies(program, Some(&path))) {
            Linkage::ThroughPath(path)
        } else {
            Linkage::OtherMpi
        }
    }

    /// A library with one of these names that was linked against the same MPI as `worker`.
    pub fn find_library(&self, names: &[String], worker: &Path) -> Option<PathBuf> {
        let own = self.folders("-L");
        let folders = own.iter().flat_map(|folder| folder.ancestors().take(3));
        let mut candidates =
            folders.cartesian_product(names).map(|(folder, name)| folder.join(name));
        let wanted = mpi_libraries(worker);
        candidates.find(|path| path.exists() && !mpi_libraries(path).is_disjoint(&wanted))
    }
}

impl Stack {
    /// Whether the program uses an MPI or a sibling, and not this one.
    pub fn is_linked_against_another(&self, program: &Path) -> bool {
        let used = found_in(&dependencies(program, None), &[MPI_LIBRARY, "libpvm3", "liboshmem"]);
        let own = found_in(
            &dependencies(&self.worker, None),
            self.api().description().map_or(&[MPI_LIBRARY], |it| &it.files[..1]),
        );
        !used.is_empty() && used.is_disjoint(&own)
    }
}

/// AddressSanitizer's runtime, if one of the program's libraries needs it.
pub fn sanitizer_runtime(binary: &Path) -> Option<PathBuf> {
    found_in(&dependencies(binary, None), &["libclang_rt.asan", "libasan."]).pop_first()
}

fn mpi_libraries(binary: &Path) -> BTreeSet<PathBuf> {
    found_in(&dependencies(binary, None), &[MPI_LIBRARY])
}

/// What `ldd` prints.
fn dependencies(binary: &Path, library_path: Option<&str>) -> String {
    let mut command = Command::new("ldd");
    command.arg(binary).envs(library_path.map(|path| ("LD_LIBRARY_PATH", path)));
    process::run(&mut command, Limits::seconds(60)).map(|it| it.stdout_text()).unwrap_or_default()
}

fn found_in(listing: &str, prefixes: &[&str]) -> BTreeSet<PathBuf> {
    let is_wanted = |line: &&str| prefixes.iter().any(|it| line.trim_start().starts_with(it));
    let lines = listing.lines().filter(is_wanted);
    lines
        .filter_map(|line| {
            Path::new(line.split_once("=> ")?.1.rsplit_once(" (")?.0).canonicalize().ok()
        })
        .collect()
}
