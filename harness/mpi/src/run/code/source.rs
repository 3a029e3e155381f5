//! Source lines, from a build with debug information.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use addr2line::Loader;

/// A path is cut to this many parts. The rest names the folders of whoever built the library.
const PATH_PARTS: usize = 4;

pub struct Source {
    pub function: String,
    pub file: String,
    pub line: u32,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}:{})", self.function, self.file, self.line)
    }
}

pub struct DebugInfo(Mutex<Loader>);

impl DebugInfo {
    pub fn read(path: &Path) -> Option<Self> {
        Loader::new(path).ok().map(|loader| Self(Mutex::new(loader)))
    }

    pub fn sources(&self, offset: u32) -> Vec<Source> {
        let loader = self.0.lock().expect("no holder panics");
        let Ok(mut frames) = loader.find_frames(offset.into()) else { return Vec::new() };
        let sources = std::iter::from_fn(|| frames.next().ok()?).filter_map(|frame| {
            let location = frame.location?;
            let parts = Vec::from_iter(Path::new(location.file?).iter());
            let parts = parts.rsplit(|part| *part == "..").next()?;
            let file = PathBuf::from_iter(&parts[parts.len().saturating_sub(PATH_PARTS)..]);
            Some(Source {
                function: frame.function?.raw_name().ok()?.into_owned(),
                file: file.display().to_string(),
                line: location.line?,
            })
        });
        sources.collect()
    }
}
