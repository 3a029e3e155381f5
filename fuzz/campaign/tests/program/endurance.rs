//! Signals, two runs on one folder, and a launcher that hangs.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use layerfuzz_core::process::Supervised;
use rustix::process::Signal;

use crate::workdir::Workdir;

/// A long run, at the moment when it has announced a finding. Gives that finding's id.
fn announced(workdir: &Workdir) -> (Supervised, String) {
    let mut command = workdir.bare_command("run float --plant untyped-locals --time 30m");
    let mut run =
        Supervised::spawn(command.stdout(Stdio::piped()).stderr(Stdio::null()), None).unwrap();
    // The pipe closes here, and the run must still write its report.
    let line = BufReader::new(run.child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (run, line.strip_prefix("found ").unwrap()[..8].to_owned())
}

#[test]
fn a_signal_finishes_the_report() {
    for signal in [Signal::INT, Signal::TERM] {
        let workdir = Workdir::new();
        let (mut run, id) = announced(&workdir);
        workdir.run_bare("run float").expect(2, &["another layerfuzz is using layerfuzz-out"]);
        run.signal(signal);
        assert_eq!(run.child.wait().unwrap().code(), Some(1));
        assert_eq!(workdir.report("layerfuzz-out")["invocations"][0]["interrupted"], true);
        assert!(
            std::fs::read_to_string(workdir.path("layerfuzz-out/report.html"))
                .unwrap()
                .contains(&id)
        );
    }
}

#[test]
fn a_kill_loses_no_finding_that_was_announced() {
    let workdir = Workdir::new();
    let (run, id) = announced(&workdir);
    drop(run);
    workdir.run_bare("report").expect(1, &[&id]);
    workdir.run_bare("run float --plant untyped-locals --cases 10").expect(1, &[&id]);
}

#[test]
fn a_launcher_that_hangs_is_given_up_on() {
    let output =
        Workdir::new().run("run mpi --mpi mpicc.mpich --launcher 'sh -c \"sleep 9999\" {ranks}'");
    output.expect(2, &["the ranks were not up after"]);
}

#[test]
fn an_interrupted_replay_leaves_no_scratch_folder() {
    let workdir = Workdir::new();
    workdir.write("long.plan", "layerfuzz plan 1\nranks 2\nallreduce count=100000 repeat=100000");
    let scratch = tempfile::tempdir().unwrap();
    let mut command = workdir.command("replay long.plan --mpi mpicc.mpich");
    command.env("TMPDIR", scratch.path()).stdout(Stdio::piped());
    let mut replay = Supervised::spawn(&mut command, None).unwrap();
    // The case's name is printed once set-up is over.
    BufReader::new(replay.child.stdout.take().unwrap()).lines().next();
    while scratch.path().read_dir().unwrap().count() == 0 {
        std::thread::yield_now();
    }
    replay.signal(Signal::INT);
    assert_eq!(replay.child.wait().unwrap().signal(), Some(Signal::INT.as_raw()));
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}
