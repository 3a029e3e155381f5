//! Healthy MPIs on a machine that kills, stops or limits their ranks.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;
use std::time::Duration;

use layerfuzz_core::process::Supervised;
use rustix::process::Signal;

use crate::workdir::Workdir;

const WRAPPERS: [&str; 2] = ["mpicc.openmpi", "mpicc.mpich"];

fn prepared() -> Workdir {
    let workdir = Workdir::new();
    workdir.write_cases();
    // A compiler would not fit under the limits.
    workdir.run("prepare").expect(0, &[]);
    workdir
}

#[test]
fn a_signal_from_outside_to_one_rank_gives_no_verdict() {
    let workdir = prepared();
    // LD_PRELOAD cannot hold the space in the workdir's own path.
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("killer.so").display().to_string();
    workdir.write("killer.c", include_str!("killer.c"));
    for wrapper in WRAPPERS {
        let build = format!("OMPI_CC=cc MPICH_CC=cc {wrapper} -shared -fPIC killer.c -o {library}");
        workdir.run_script(&build).expect(0, &[]);
        for signal in [Signal::KILL, Signal::TERM, Signal::SEGV, Signal::STOP, Signal::XCPU] {
            let env = format!("LD_PRELOAD={library} SIGNAL={}", signal.as_raw());
            workdir
                .run(&format!("triage ok.plan --mpi {wrapper} --env {env}"))
                .expect(2, &["no verdict", "from outside"]);
            workdir.expect_no_finding();
        }
    }
}

#[test]
fn a_limit_gives_no_finding_and_is_named() {
    let workdir = prepared();
    workdir.write("big.plan", "layerfuzz plan 1\nranks 2\nreduce count=16000000");
    workdir.write("long.plan", "layerfuzz plan 1\nranks 2\nallreduce count=100000 repeat=100000");
    for wrapper in WRAPPERS {
        for (limit, plan) in [
            ("-v 400000", "big"),
            ("-v 330000", "big"),
            ("-d 200000", "big"),
            ("-t 2", "long"),
            ("-f 1000", "ok"),
            ("-n 16", "ok"),
        ] {
            let output = workdir
                .run_script(&format!(r#"ulimit {limit}; "$0" triage {plan}.plan --mpi {wrapper}"#));
            // How much a library needs depends on its build.
            if output.status != 0 {
                output.expect(2, &[&format!("ulimit {limit}")]);
            }
            workdir.expect_no_finding();
        }
    }
}

#[test]
fn threads_that_cannot_start_give_an_error_and_no_panic() {
    let workdir = prepared();
    // The limit on processes does not bind root, so a stack that cannot be mapped stands in for it.
    for line in ["run float --cases 5", "triage ok.plan", "replay ok.program"] {
        let output = workdir.run_script(&format!(r#"RUST_MIN_STACK={} "$0" {line}"#, 1_u64 << 60));
        assert!(!output.expect(2, &["cannot start a thread"]).stderr.contains("panicked"));
    }
}

#[test]
fn a_start_that_fails_is_explained_in_the_librarys_words() {
    let workdir = prepared();
    // Not on Open MPI, whose launcher sometimes loses the message.
    let output = workdir.run("replay ok.plan --mpi mpicc.mpich --env UCX_TLS=absent");
    let output = output.expect(2, &["cannot start mpich", "absent"]);
    assert!(!output.stderr.contains("failed to fill"), "{}", output.stderr);
}

#[test]
fn a_wrapper_that_does_not_run_is_not_called_missing() {
    let workdir = Workdir::new();
    let script = r#"mkdir bin; cp /bin/false bin/mpicc; PATH=$PWD/bin "$0" doctor"#;
    let output = workdir.run_script(script).expect(0, &["`-show` failed"]);
    assert!(!output.stdout.contains("no mpicc was found"), "{}", output.stdout);
}

#[test]
fn an_ignored_sigchld_changes_nothing() {
    let workdir = prepared();
    for case in ["ok.plan", "ok.program"] {
        workdir
            .run_script(&format!(r#"trap '' CHLD; exec "$0" replay {case}"#))
            .expect(0, &["pass"]);
    }
}

#[test]
fn a_suspension_is_no_hang() {
    let workdir = prepared();
    workdir.write("long.plan", "layerfuzz plan 1\nranks 2\nallreduce count=1000 repeat=100000");
    let mut command = workdir.command("replay long.plan --mpi mpicc.mpich");
    let mut replay = Supervised::spawn(command.stdout(Stdio::piped()), None).unwrap();
    let mut output = BufReader::new(replay.child.stdout.take().unwrap());
    // The case's name is printed once set-up is over.
    output.read_line(&mut String::new()).unwrap();
    std::thread::sleep(Duration::from_millis(700));
    let family = with_descendants(replay.child.id().to_string()).join(" ");
    workdir.run_script(&format!(
        "kill -STOP {family}; sleep 8; kill -CONT $(tac -s ' ' <<<'{family} ')"
    ));
    let mut verdicts = String::new();
    output.read_to_string(&mut verdicts).unwrap();
    assert!(replay.child.wait().unwrap().success() && verdicts.contains("pass"), "{verdicts}");
}

fn with_descendants(pid: String) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children")));
    let children = String::from_iter(lists);
    let descendants = children.split_whitespace().flat_map(|child| with_descendants(child.into()));
    [pid].into_iter().chain(descendants).collect()
}
