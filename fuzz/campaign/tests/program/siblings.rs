//! PVM and OpenSHMEM beside MPI.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use layerfuzz_core::process::{Supervised, with_descendants};
use serde_json::Value;

use crate::workdir::Workdir;

const PVM: &str = "--pvm --named-only";
const SHMEM: &str = "--shmem oshcc --named-only";
const ON_UCX: &str = "--shmem oshcc --mpi mpicc.mpich";

const BARRIER: &str = "ranks 4\nbarrier\nsplit new=1 members=0,2\nbarrier comm=1\nbcast count=9";
const PUTS: &str = "ranks 3\nwindow new=1 bytes=400000\nput window=1 to=2 count=50000 seed=1\n\
                    put window=1 to=2 count=50000 seed=2";

/// The one finding that triage makes of a plan.
fn triaged(workdir: &Workdir, steps: &str, options: &str) -> Value {
    workdir.write("case.plan", &format!("layerfuzz plan 1\n{steps}"));
    let _ = std::fs::remove_dir_all(workdir.path("out"));
    let output = workdir.run(&format!("triage case.plan --out out {options}")).expect(1, &[]);
    let [finding] = &workdir.findings("out")[..] else { panic!("{}", output.stdout) };
    finding.clone()
}

fn libraries(names: &Value) -> Vec<&str> {
    let names = names.as_array().unwrap().iter().map(|name| name.as_str().unwrap());
    let mut libraries = Vec::from_iter(names.filter_map(|name| name.split('-').next()));
    libraries.sort_unstable();
    libraries
}

#[test]
fn a_plan_runs_on_each_library_that_can_express_it() {
    let workdir = Workdir::new();
    workdir.write("all.plan", &format!("layerfuzz plan 1\n{BARRIER}"));
    workdir.write("puts.plan", &format!("layerfuzz plan 1\n{PUTS}"));
    let groups = "ranks 4\nsplit new=1 members=3,1,0\nregroup comm=1 leave=1 join=2\n\
                  gather comm=1 count=5\nsend to=1 count=70000 type=resized(0,24,double) raw";
    workdir.write("groups.plan", &format!("layerfuzz plan 1\n{groups}"));
    let table = [
        ("all", ["pass", "pass", "pass"]),
        ("puts", ["pass", "pass", "has no windows"]),
        ("groups", ["pass", "has no active set", "pass"]),
    ];
    for (name, verdicts) in table {
        let output = workdir.run(&format!("replay {name}.plan --pvm {ON_UCX}"));
        for (library, verdict) in ["mpich", "openshmem", "pvm"].into_iter().zip(verdicts) {
            let line = output.stdout.lines().find(|it| it.trim_start().starts_with(library));
            assert!(line.is_some_and(|it| it.contains(verdict)), "{}", output.stdout);
        }
    }
}

#[test]
fn a_planted_hang_and_a_stale_buffer_get_their_layers_and_reproducers() {
    let workdir = Workdir::new();
    let messages = "ranks 3\nset transport=direct\nbarrier\nsend to=2 count=50000 repeat=3";
    let table = [
        (PVM, "partial-barrier-hang", BARRIER, "hang", "collective", "pvm_barrier("),
        (SHMEM, "partial-barrier-hang", BARRIER, "hang", "collective", "shmem_barrier("),
        (PVM, "stale-buffer", messages, "wrong-result", "transport", "pvm_upkint("),
        (SHMEM, "stale-buffer", PUTS, "wrong-result", "transport", "shmem_putmem("),
    ];
    for (library, fault, steps, symptom, layer, call) in table {
        let finding = triaged(&workdir, steps, &format!("{library} --plant {fault}"));
        assert_eq!([&finding["symptom"], &finding["layer"]], [symptom, layer], "{finding:#}");
        let source = workdir.read(&format!("out/{}", finding["reproducer"].as_str().unwrap()));
        assert!(source.contains(call) && !source.contains("MPI_Init"), "{source}");
    }
}

#[test]
fn a_fault_in_ucx_is_one_finding_on_both_libraries_that_use_it() {
    let workdir = Workdir::new();
    // No block of this collective is large, but it puts all of them at once.
    let collect = "ranks 2\nset scoll_mpi_enable=0\nallgatherv count=9000,9000";
    for steps in [PUTS, collect] {
        let finding = triaged(&workdir, steps, &format!("{ON_UCX} --plant ucx-put-tail"));
        assert_eq!([&finding["layer"], &finding["implementation"]], ["transport", "UCX"]);
        assert_eq!(libraries(&finding["attributed_on"]), ["mpich", "openshmem"], "{finding:#}");
    }
}

#[test]
fn a_fault_above_ucx_is_not_blamed_on_it() {
    let workdir = Workdir::new();
    let odd_put = "ranks 2\nwindow new=1 unit=4\nput window=1 to=1 at=4";
    let finding = triaged(&workdir, odd_put, &format!("{ON_UCX} --plant put-odd-displacement"));
    assert_eq!(libraries(&finding["fails_on"]), ["mpich"]);
    assert_eq!(finding["layer"], "one-sided");

    // Both libraries fail alike, each through a fault of its own.
    let message = "ranks 2\nsend to=1 count=50000 repeat=3";
    let table = [
        ("partial-barrier-hang", [BARRIER, BARRIER], "collective"),
        ("stale-buffer", [PUTS, message], "transport"),
    ];
    for (fault, [one, other], layer) in table {
        workdir.write("one.plan", &format!("layerfuzz plan 1\n{one}"));
        workdir.write("other.plan", &format!("layerfuzz plan 1\n{other}"));
        workdir
            .run(&format!("triage one.plan other.plan --out {fault} {ON_UCX} --plant {fault}"))
            .expect(1, &[]);
        let findings = workdir.findings(fault);
        let blamed = Value::from_iter(findings.iter().map(|it| it["implementation"].clone()));
        assert_eq!(libraries(&blamed), ["mpich", "openshmem"], "{findings:#?}");
        assert!(findings.iter().all(|finding| finding["layer"] == layer), "{findings:#?}");
    }
}

#[test]
fn suite_runs_a_program_that_spawns_its_own_tasks() {
    let workdir = Workdir::new();
    workdir.write("spawner.c", include_str!("spawner.c"));
    let suite = |options: &str| {
        let build = "--build '{mpicc} spawner.c -o spawner'";
        workdir.run(&format!("suite {PVM} {build} {options} -- ./spawner"))
    };
    suite("").expect(0, &["pvm-3"]);
    suite("--plant partial-barrier-hang --time 3s").expect(1, &["pvm-3"]);
}

#[test]
fn a_kill_leaves_no_daemon_socket_or_file() {
    let workdir = Workdir::new();
    workdir.write("long.plan", "layerfuzz plan 1\nranks 3\nbcast count=100000 repeat=100000");
    // A failing `unshare` stands for a machine without namespaces.
    std::os::unix::fs::symlink("/bin/false", workdir.path("unshare")).unwrap();
    let path = std::env::var("PATH").unwrap();
    for path in [path.clone(), format!("{}:{path}", workdir.folder.path().display())] {
        for library in [PVM, SHMEM] {
            let scratch = tempfile::tempdir().unwrap();
            let mut command = workdir.command(&format!("replay long.plan {library}"));
            command.env("TMPDIR", scratch.path()).env("PATH", &path);
            command.stdout(Stdio::piped()).stderr(Stdio::null());
            let mut replay = Supervised::spawn(&mut command, None).unwrap();
            // The case's name is printed once set-up is over.
            BufReader::new(replay.child.stdout.take().unwrap()).lines().next();
            let family = || with_descendants(replay.child.id() as i32);
            wait_until("the ranks run", || {
                family().into_iter().filter(|pid| name(*pid).starts_with("layerfuzz-rank")).count()
                    >= 3
            });
            let family = family();
            assert_eq!(family.iter().any(|pid| name(*pid).starts_with("pvmd")), library == PVM);
            replay.child.kill().unwrap();
            wait_until("all processes are gone", || family.iter().all(|pid| !is_alive(*pid)));
            wait_until("all files are gone", || scratch.path().read_dir().unwrap().count() == 0);
        }
    }
}

fn name(pid: i32) -> String {
    std::fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default()
}

/// A container's first process may not reap orphans, and a zombie has no program.
fn is_alive(pid: i32) -> bool {
    Path::new(&format!("/proc/{pid}/exe")).exists()
}

#[track_caller]
fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
