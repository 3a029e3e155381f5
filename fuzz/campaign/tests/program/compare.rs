//! `compare`, `bisect` and the Action, on versions that differ by a planted fault.

use crate::workdir::Workdir;

#[test]
fn a_fault_in_the_new_mpi_is_worse_and_one_in_the_old_is_fixed() {
    let workdir = Workdir::new();
    workdir.write("crash.plan", "layerfuzz plan 1\nranks 2\ngather count=256 in-place");
    let plant = "--plant gather-in-place-crash";
    workdir.run(&format!("triage crash.plan --mpi mpicc.mpich {plant} --out first")).expect(1, &[]);
    let finding = workdir.findings("first").remove(0);

    // With 8 bytes at most, the search itself meets no bug.
    let line = "compare mpicc.mpich mpicc.mpich --only gather --max-bytes 8 --ranks 2 --time 6s --from first";
    workdir.run(&format!("{line} {plant} --out worse")).expect(1, &["Worse", "got worse"]);
    let comparison = &workdir.report("worse")["comparison"];
    assert_eq!(comparison["worse"][0], finding["id"]);
    assert_eq!(comparison["old"], format!("{}+old", comparison["new"].as_str().unwrap()));
    workdir.run(&format!("{line} --out same")).expect(0, &["nothing got worse"]);
    workdir.run("report worse").expect(1, &["got worse"]);

    let preload = finding["env"]["LD_PRELOAD"].as_str().unwrap();
    let on_both = format!("{line} --env LD_PRELOAD={preload} --out both");
    workdir.run(&on_both).expect(0, &["nothing got worse", "1 the same"]);
}

#[test]
fn c_compilers_are_compared_configuration_by_configuration() {
    let workdir = Workdir::new();
    workdir.write("bad-cc", "#!/bin/sh\nexec tcc -Dfloor=trunc \"$@\"");
    workdir.run_script("chmod +x bad-cc").expect(0, &[]);
    workdir.write("floor.program", "layerfuzz program 1\nprint(@floor(@input(-1.5)))");
    workdir.run("triage floor.program --cc ./bad-cc --named-only --out first").expect(1, &[]);
    workdir
        .run("compare tcc ./bad-cc --only floor --time 4s --from first --out worse")
        .expect(1, &["got worse"]);
    workdir
        .run("compare ./bad-cc tcc --only floor --time 4s --from first --out fixed")
        .expect(0, &["Fixed"]);
    workdir
        .run("bisect floor.program tcc ./bad-cc")
        .expect(1, &["first that fails: tcc", "(./bad-cc)\n"]);
}

#[test]
fn versions_that_cannot_be_compared_are_refused() {
    let workdir = Workdir::new();
    for (line, message) in [
        ("compare gcc", "name two versions"),
        ("compare gcc mpicc.mpich", "not the same kind of tool"),
        ("compare mpicc.mpich mpicc.nowhere", "cannot find the MPI compiler wrapper"),
        ("compare gcc gcc --only allreduce", "a flag is for the mpi campaign"),
        ("compare gcc gcc --from nowhere", "cannot read nowhere"),
    ] {
        workdir.run(line).expect(2, &[message]);
    }
}

#[test]
fn the_action_runs_a_command_and_writes_the_summary_of_the_job() {
    let workdir = Workdir::new();
    let action = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/action");
    let run = |args: &str| {
        let variables =
            "RUNNER_TEMP=. GITHUB_OUTPUT=outputs GITHUB_STEP_SUMMARY=summary OUT='the out'";
        let args = shlex::try_quote(args).unwrap();
        workdir
            .run_script(&format!("PATH=\"${{0%/*}}:$PATH\" {variables} ARGS={args} '{action}' run"))
    };
    run("run float --embedded-only --cases 40 --seed 1 --plant 'untyped-locals'").expect(1, &[]);
    assert!(workdir.read("summary").contains("**1 open cause.**"));
    run("triage $(touch made)").expect(2, &["$(touch"]);
    assert_eq!(workdir.read("outputs"), "status=1\nstatus=2\n");
    assert!(
        workdir.read("summary").contains("stopped with status 2") && !workdir.path("made").exists()
    );
}
