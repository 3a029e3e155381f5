//! A process that removes our scratch folders if we are killed before we can.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

/// `xargs` reads the prefixes until its pipe closes, which it does when we die. Our children die
/// with us, and get a second for that, so that they leave no new files.
const REMOVE: &str = r#"sleep 1; for prefix; do rm -rf "$prefix"*; done"#;

/// `None` while there is no [`Janitor`].
static STATE: Mutex<Option<State>> = Mutex::new(None);

#[derive(Default)]
struct State {
    /// Started for the first folder, since some commands make none.
    process: Option<Child>,
    prefixes: BTreeSet<PathBuf>,
}

/// Scratch folders are watched while it lives. Dropping it ends the process and removes nothing.
pub struct Janitor(());

impl Janitor {
    pub fn start() -> Self {
        *STATE.lock().expect("no holder panics") = Some(State::default());
        Self(())
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        let state = STATE.lock().expect("no holder panics").take();
        if let Some(mut process) = state.and_then(|it| it.process) {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

/// Has all paths that start with `prefix` removed after a kill. Errors are dropped, since a run
/// works without this.
pub(super) fn watch(prefix: &Path) {
    let mut state = STATE.lock().expect("no holder panics");
    let Some(State { process, prefixes }) = &mut *state else { return };
    if !prefixes.insert(prefix.to_owned()) {
        return;
    }
    *process = process.take().or_else(|| command().spawn().ok());
    if let Some(Child { stdin: Some(pipe), .. }) = process {
        // One write, so that a kill cannot leave a shorter prefix in the pipe.
        let _ = pipe.write_all(&[prefix.as_os_str().as_bytes(), b"\0"].concat());
    }
}

fn command() -> Command {
    let mut command = Command::new("xargs");
    command.args(["-0", "-r", "sh", "-c", REMOVE, "sh"]);
    // In a group of its own, it survives a signal to ours.
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}
