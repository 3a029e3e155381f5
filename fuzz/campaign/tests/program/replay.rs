//! Working on one change: forced settings, findings by their id, output and debuggers.

use crate::workdir::Workdir;

const RING: &str = "coll_tuned_allreduce_algorithm=ring";

#[test]
fn only_and_set_aim_a_run_at_one_algorithm() {
    let workdir = Workdir::new();
    let output = workdir
        .run(&format!("run --only allreduce --set {RING} --cases 300 --seed 1 --max-bytes 4KiB"));
    assert!(output.stderr.contains("has none of these settings"), "{}", output.stderr);
    let report = workdir.report("layerfuzz-out");
    assert_eq!(report["runs"].as_array().unwrap().len(), 1);
    let rows = report["coverage"][0]["rows"].as_object().unwrap();
    let reached = rows.iter().filter(|(_, counts)| !counts.as_object().unwrap().is_empty());
    assert_eq!(
        Vec::from_iter(reached.map(|(row, _)| row.clone())),
        [format!("MPI_Allreduce, {RING}")]
    );
}

#[test]
fn a_setting_that_cannot_be_forced_is_an_error() {
    let workdir = Workdir::new();
    workdir.write_cases();
    for (flags, message) in [
        ("ring", "is not NAME=VALUE"),
        ("LD_PRELOAD=x", "not a tuning value"),
        ("coll_tuned_allreduce_algorithm=rinng", "did you mean `ring`"),
        (&format!("{RING} --mpi mpicc.mpich"), "for another library"),
        (&format!("{RING} --as-installed"), "rules out forced settings"),
    ] {
        workdir.run(&format!("replay --set {flags} ok.plan")).expect(2, &[message]);
    }
}

#[test]
fn a_finding_is_replayed_by_its_id_on_its_whole_trigger_and_under_debuggers() {
    let workdir = Workdir::new();
    workdir.write("crash.plan", "layerfuzz plan 1\nranks 2\ngather count=256 in-place");
    let (stack, plant) = ("--mpi mpicc.openmpi", "--plant gather-in-place-crash");
    workdir.run(&format!("triage crash.plan {stack} {plant}")).expect(1, &[]);
    let finding = workdir.findings("layerfuzz-out").remove(0);
    let [id, cause] = ["id", "cause"].map(|field| finding[field].as_str().unwrap());
    workdir.run(&format!("replay {stack} {id} {plant}")).expect(1, &["fail (crash)"]);
    workdir.run(&format!("replay {cause} {stack}")).expect(0, &["pass, on its whole trigger"]);
    workdir.run(&format!("replay 0badc0de {stack}")).expect(2, &["no finding or cause `0badc0de`"]);
    workdir
        .run(&format!("replay {id} {stack} {plant} --under gdb"))
        .expect(1, &["SIGSEGV", "in main"]);
    workdir.run(&format!("replay {id} {stack} {plant} --under valgrind")).expect(1, &["Invalid "]);
    workdir.run(&format!("replay {id} {stack} --under gdb")).expect(0, &["pass"]);

    // A fix that covers only the ranks of the minimal case.
    workdir.write("half-fixed.c", include_str!("half-fixed.c"));
    workdir.run_script("mpicc.openmpi -shared -fPIC half-fixed.c -o half-fixed.so").expect(0, &[]);
    let line = format!("replay {id} {stack} --env LD_PRELOAD=./half-fixed.so --show-output");
    workdir.run(&line).expect(1, &["another case of the same trigger", "ranks 4", "| gathering"]);
}
