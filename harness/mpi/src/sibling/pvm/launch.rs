//! PVM has no launcher, so a shell starts a private daemon and then the tasks.

use std::path::Path;

use anyhow::{Context, Result};

/// The daemon keeps its socket and its log in `PVM_TMP`, and listens on loopback only. It gets
/// SIGTERM when the shell ends, even by SIGKILL, and then ends its tasks. `HOST` stands for the
/// options of its one host.
const DAEMON: &str = concat!(
    r#"export PVM_TMP="$(mktemp -d)" PVM_ALLOW_ROOT=1; unset PVMSOCK; "#,
    r#"clean() { rm -r "$PVM_TMP"; }; trap clean EXIT; trap "exit 1" TERM; "#,
    r#"echo "localhost HOST" >"$PVM_TMP/hosts"; "#,
    r#"setpriv --pdeathsig TERM pvmd -nlocalhost "$PVM_TMP/hosts" >/dev/null & "#,
    r#"until [ -s "$PVM_TMP/pvmd.$(id -u)" ]; do kill -0 $! || exit; sleep 0.01; done; "#,
);

/// One task that fails ends them all.
pub fn of_tasks(tasks: usize) -> Result<Vec<String>> {
    let daemon = DAEMON.replace("HOST", &format!("ep={}", group_server_folder()?));
    let start = format!(r#"for i in $(seq {tasks}); do "$@" || kill $$ & all="$all $!"; done"#);
    Ok(shell(format!("{daemon}all=; {start}; wait $all")))
}

/// A PVM program is started once, and spawns its other tasks. They are looked for in the working
/// folder and beside the program, through links, since a host file takes no spaces in a path.
pub fn of_program(program: &str) -> Result<Vec<String>> {
    let folders = format!("{}:$PVM_TMP/here:$PVM_TMP/beside", group_server_folder()?);
    let daemon = DAEMON.replace("HOST", &format!("ep={folders} wd=$PVM_TMP/here"));
    let links = r#"ln -s "$PWD" "$PVM_TMP/here"; ln -s "$1" "$PVM_TMP/beside"; shift"#;
    let start = r#"PVM_EXPORT="LD_PRELOAD:$PVM_EXPORT" setpriv --pdeathsig KILL "$@""#;
    let mut words = shell(format!("{daemon}{links}; {start}"));
    words.push(folder_of(&std::path::absolute(which::which(program)?)?));
    Ok(words)
}

fn shell(script: String) -> Vec<String> {
    vec!["sh".to_owned(), "-c".to_owned(), script, "sh".to_owned()]
}

fn group_server_folder() -> Result<String> {
    let find = |name| which::which(name).ok().with_context(|| format!("cannot find {name}"));
    Ok(folder_of(&find("pvmd").and(find("setpriv")).and(find("pvmgs"))?))
}

fn folder_of(file: &Path) -> String {
    file.parent().unwrap_or(file).display().to_string()
}
