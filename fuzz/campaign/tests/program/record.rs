//! `record` and `suite`, on programs that were built for the installed MPIs.

use crate::workdir::Workdir;

/// With the program `app-openmpi`, and `app-mpich`.
fn with_program(compiler: &str, file: &str, source: &str) -> Workdir {
    let workdir = Workdir::new();
    workdir.write(file, source);
    let script =
        format!("for mpi in openmpi mpich; do {compiler}.$mpi -w {file} -o app-$mpi || exit; done");
    workdir.run_script(&script).expect(0, &[]);
    workdir
}

fn plans(workdir: &Workdir, out: &str) -> String {
    workdir.run_script(&format!("cat {out}/recorded/*.plan")).expect(0, &[]).stdout
}

#[test]
fn each_area_becomes_steps_and_the_rest_is_named() {
    let workdir = with_program("mpicc", "calls.c", include_str!("recorded/calls.c"));
    let seed = regex::Regex::new(r" seed=\d+").unwrap();
    for mpi in ["openmpi", "mpich"] {
        let output = workdir.run(&format!("record --out {mpi} --mpi mpicc.{mpi} -- ./app-{mpi}"));
        assert!(
            output.status < 2 && output.stdout.contains("MPI_Probe, 1 call"),
            "{}{}",
            output.stdout,
            output.stderr
        );
        let recording = &workdir.report(mpi)["recordings"][0];
        assert_eq!(
            serde_json::json!([
                recording["captured"],
                recording["simplified"],
                recording["illegal"]
            ]),
            serde_json::json!([47, 0, []])
        );
        let plans = seed.replace_all(&plans(&workdir, mpi), "").into_owned();
        for steps in [
            "bcast root=1 count=12 send=vector(3,2,4,int)\n",
            "gatherv count=1,0,2,3 order=descending\n",
            "split new=1 members=3,1\nallreduce comm=1 op=max count=100 repeat=3 in-place\n",
            "inter new=1 members=2,0,3,1 left=2\nallgather comm=1 count=5\n",
            "periodic=true\nneighbor_alltoall comm=2 count=7\n",
            "root=2 to=3 count=6 send=vector(3,2,4,int) mode=synchronous any-source roomy\n",
            "send root=2 to=3 count=3000\n",
            "unit=4\nput window=1 to=2 count=6 target=vector(3,2,4,int) at=40\n",
            "file_write_all file=1 count=12,12,12,12 filetype=vector(3,2,4,int)\n",
        ] {
            assert!(plans.contains(steps), "no {steps} in {plans}");
        }
        assert!(workdir.path(mpi).join("corpus/mpi").read_dir().unwrap().count() > 0);
    }
}

#[test]
fn a_crash_is_recorded_and_triaged_and_a_known_cause_is_named() {
    let workdir = with_program("mpicc", "calls.c", include_str!("recorded/calls.c"));
    let flags = "--mpi mpicc.openmpi --plant gather-in-place-crash";
    workdir.run(&format!("record {flags} -- ./app-{{mpi}}")).expect(1, &["can meet"]);
    let findings = workdir.findings("layerfuzz-out");
    let crash = findings.iter().find(|it| it["operations"][0] == "MPI_Gather").unwrap();
    assert_eq!(crash["size"]["minimized"], 1);
    workdir.run("accept --all --known known.toml").expect(0, &[]);
    let known = format!("can meet      {}", crash["id"].as_str().unwrap());
    workdir
        .run(&format!("record {flags} --known known.toml --out again -- ./app-openmpi"))
        .expect(0, &[&known]);
    workdir.run("merge again --out merged").expect(0, &[&known]);
    assert_eq!(plans(&workdir, "merged"), plans(&workdir, "again"));

    let named = ["in a plan too", "MPI_Gather", "(collective in openmpi"];
    workdir.run(&format!("suite {flags} --out suite -- ./app-openmpi")).expect(1, &named);
}

#[test]
fn fortran_is_recorded() {
    let workdir = with_program("mpif90", "reduce.f90", include_str!("recorded/reduce.f90"));
    workdir.run("record -- ./app-{mpi}").expect(0, &["on openmpi", "on mpich", "4 of 4 calls"]);
    assert!(
        plans(&workdir, "layerfuzz-out")
            .ends_with("count=20 type=double_precision seed=1 in-place\n")
    );
}

#[test]
fn the_program_is_a_suspect_only_where_its_calls_are_illegal() {
    let workdir = with_program("mpicc", "mistakes.c", include_str!("recorded/mistakes.c"));
    for (mistake, rule) in [
        ("head-to-head", "rank 0 waits in MPI_Send for rank 1"),
        ("early-wait", "rank 0 waits in MPI_Wait for rank 1"),
        ("truncation", "sends 16 bytes in MPI_Send"),
        ("types", "takes it as MPI_DOUBLE"),
        ("roots", "different roots"),
        ("counts", "4 bytes on rank 0 and 8 bytes on rank 1"),
        ("late-wait", ""),
    ] {
        let line = format!(
            "record --ranks 2 --mpi mpicc.openmpi --out {mistake} -- ./app-openmpi {mistake}"
        );
        let output = workdir.run(&line).expect(0, &[rule]);
        assert_eq!(
            output.stdout.contains("the program itself"),
            !rule.is_empty(),
            "{}",
            output.stdout
        );
    }
    workdir
        .run("suite --ranks 2 -- ./app-{mpi} truncation")
        .expect(1, &["Suspect the program itself"]);
}

#[test]
fn suite_compares_outputs_and_tells_a_broken_set_up() {
    let workdir = with_program("mpicc", "mistakes.c", include_str!("recorded/mistakes.c"));
    let line = "suite --ranks 2 -- ./app-{mpi} prints";
    workdir.run(line).expect(0, &["The tests pass"]);
    assert!(!workdir.path("layerfuzz-out").exists());
    let planted = line.replace("--ranks", "--plant bitwise-logical-and --ranks");
    workdir.run(&planted).expect(1, &["The outputs differ", "prints: all true: 0", "reduction-op"]);

    for command in ["suite", "record"] {
        workdir
            .run(&format!("{command} -- ./app-{{mpi}}"))
            .expect(2, &["did not get past MPI_Init"]);
        workdir.run(&format!("{command} -- ./nowhere")).expect(2, &["cannot find the program"]);
        workdir
            .run(&format!("{command} --mpi mpicc.mpich -- ./app-openmpi prints"))
            .expect(2, &["another MPI"]);
    }
}
