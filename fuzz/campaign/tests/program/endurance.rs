//! Signals, two runs on one folder, and disks and tools that misbehave.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use layerfuzz_core::process::Supervised;
use rustix::process::Signal;

use crate::{Bench, Ran};

/// A long run, at the moment when it has announced a finding. Gives that finding's id.
fn announced(bench: &Bench) -> (Supervised, String) {
    let mut command = bench.bare_command("run float --plant untyped-locals --time 30m");
    let mut run =
        Supervised::spawn(command.stdout(Stdio::piped()).stderr(Stdio::null()), None).unwrap();
    // The pipe closes here, which must not cost the report either.
    let line = BufReader::new(run.child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (run, line.strip_prefix("found ").unwrap()[..8].to_owned())
}

#[test]
fn a_signal_finishes_the_report() {
    for signal in [Signal::INT, Signal::TERM] {
        let bench = Bench::new();
        let (mut run, id) = announced(&bench);
        bench.run_bare("run float").expect(2, &["another layerfuzz is using layerfuzz-out"]);
        run.signal(signal);
        assert_eq!(run.child.wait().unwrap().code(), Some(1));
        assert_eq!(bench.report("layerfuzz-out")["invocations"][0]["interrupted"], true);
        assert!(
            std::fs::read_to_string(bench.path("layerfuzz-out/report.html")).unwrap().contains(&id)
        );
    }
}

#[test]
fn a_kill_loses_no_finding_that_was_announced() {
    let bench = Bench::new();
    let (run, id) = announced(&bench);
    drop(run);
    bench.run_bare("report").expect(1, &[&id]);
    bench.run_bare("run float --plant untyped-locals --cases 10").expect(1, &[&id]);
}

/// Runs `line` with a small file system of its own at `disk`.
fn on_a_disk(bench: &Bench, mount_options: &str, line: &str) -> Ran {
    std::fs::create_dir_all(bench.path("disk")).unwrap();
    let script = format!("mount -t tmpfs -o {mount_options} tmpfs disk && {line}");
    bench.run_apart("--map-root-user --mount", &script, &[])
}

#[test]
fn a_disk_that_is_full_or_read_only_is_named() {
    let bench = Bench::new();
    let run = r#""$0" run float --embedded-only --plant untyped-locals --cases 40 --out disk"#;
    on_a_disk(&bench, "ro", run).expect(2, &["output folder disk: Read-only file system"]);
    on_a_disk(&bench, "size=16k", &format!("{run}; status=$?; cp -r disk left; exit $status"))
        .expect(2, &["cannot write disk/", "No space left on device"]);
    assert!(bench.run("report left").status < 2);
}

#[test]
fn a_full_scratch_disk_gives_no_finding() {
    let bench = Bench::new();
    let run = |size, line| {
        let line = format!(r#"TMPDIR=$PWD/disk "$0" run {line} --seed 1"#);
        on_a_disk(&bench, &format!("size={size}"), &line)
    };
    let float = "float --cc gcc --cases 100";
    run("4k", "mpi --cases 5").expect(2, &["No space left"]);
    run("4k", float).expect(2, &["No space left"]);
    // Set-up fits into this, and so may a short program.
    let ran = run("32k", float);
    if ran.status != 0 {
        ran.expect(2, &["No space left"]);
    }
    assert!(bench.findings("layerfuzz-out").is_empty());
}

#[test]
fn a_launcher_that_hangs_is_given_up_on() {
    let ran =
        Bench::new().run("run mpi --mpi mpicc.mpich --launcher 'sh -c \"sleep 9999\" {ranks}'");
    ran.expect(2, &["the ranks were not up after"]);
}

#[test]
fn a_compiler_that_floods_its_output_gives_no_finding() {
    let bench = Bench::new();
    // It gets through set-up.
    let script = r#"case "$*" in *probe.c*) exec gcc "$@" ;; *) exec yes ;; esac"#;
    std::fs::write(bench.path("flood"), script).unwrap();
    let compiler = shlex::try_join(["sh", bench.path("flood").to_str().unwrap(), "-O0"]).unwrap();
    let line =
        format!("run float --cases 20 --seed 1 --cc {}", shlex::try_quote(&compiler).unwrap());
    bench
        .run(&line)
        .expect(2, &["no conclusive verdict came from", "wrote past the limit on output"]);
    assert!(bench.findings("layerfuzz-out").is_empty());
}
