//! What a finding says was set, and settings that are mistyped or do not start.

use crate::workdir::Workdir;

const CRASH: &str = "layerfuzz plan 1\nranks 2\ngather count=256 in-place";

#[test]
fn the_printed_commands_show_every_setting_and_reproduce_the_failure() {
    let workdir = Workdir::new();
    workdir.write("crash.plan", CRASH);
    let preload = regex::Regex::new(r"LD_PRELOAD=\S+").unwrap();
    for (wrapper, setting) in
        [("mpicc.openmpi", "OMPI_MCA_pml=ob1"), ("mpicc.mpich", "FI_PROVIDER=tcp")]
    {
        let line = format!(
            "triage crash.plan --plant gather-in-place-crash --mpi {wrapper} --out {wrapper}"
        );
        workdir.run(&line).expect(1, &[]);
        let finding = workdir.findings(wrapper).remove(0);
        let folder = format!("{wrapper}/findings/{}", finding["id"].as_str().unwrap());
        let issue = workdir.read(&format!("{folder}/issue.md"));
        assert!(finding["default_settings"] == true && !issue.contains("the defaults"), "{issue}");
        let home = std::env::home_dir().unwrap();
        assert!(!issue.contains(&format!("{}/", home.display())), "{issue}");

        let commands = issue.split_once("```sh\n").unwrap().1.split_once("\n```").unwrap().0;
        let (build, run) = commands.split_once('\n').unwrap();
        assert!(run.contains(setting), "{run}");
        let healthy = preload.replace(run, "");
        let script = format!("cd {folder} && {build} && {healthy} && ! {run}");
        workdir.run_script(&script).expect(0, &[]);
    }
}

#[test]
fn settings_from_the_command_line_are_forced() {
    let workdir = Workdir::new();
    workdir.write("crash.plan", CRASH);
    let env =
        "OMPI_MCA_coll_tuned_use_dynamic_rules=1 OMPI_MCA_coll_tuned_gather_algorithm=binomial";
    workdir
        .run(&format!(
            "triage crash.plan --plant gather-in-place-crash --mpi mpicc.openmpi --env {env}"
        ))
        .expect(1, &[]);
    let finding = workdir.findings("layerfuzz-out").remove(0);
    assert_eq!(finding["default_settings"], false);
    assert_eq!(finding["env"]["OMPI_MCA_coll_tuned_gather_algorithm"], "binomial");
}

#[test]
fn a_typo_is_an_error_that_suggests_the_right_word() {
    let workdir = Workdir::new();
    workdir.write_cases();
    for (lines, right) in [
        ("set coll_tuned_bcast_algorithm=chian\nbcast", "chain"),
        ("set coll_tuned_bcats_algorithm=chain\nbcast", "coll_tuned_bcast_algorithm"),
        ("set coll_tuned_bcast_algoritm=chain\nbcast", "coll_tuned_bcast_algorithm"),
        ("set MPIR_CVAR_BCAST_INTRA_ALGORITHM=binomail\nbcast", "binomial"),
        ("set transport=tpc\nbcast", "tcp"),
        ("Bcast", "bcast"),
        ("MPI_Allreduce", "allreduce"),
        ("bcast type=MPI_INT", "int"),
        ("allreduce op=SUM", "sum"),
        ("bcast cuont=2", "count"),
    ] {
        workdir.write("typo.plan", &format!("layerfuzz plan 1\nranks 2\n{lines}"));
        workdir
            .run("replay typo.plan")
            .expect(2, &["typo.plan", &format!("did you mean `{right}`?")]);
    }
    for (env, right) in [
        ("OMPI_MCA_coll_tuned_bcast_algorithm=chian", "chain"),
        ("MPIR_CVAR_BCAST_INTRA_ALGORITHM=binomail", "binomial"),
        ("MPIR_CVAR_BCAST_INTRA_ALGORITM=binomial", "MPIR_CVAR_BCAST_INTRA_ALGORITHM"),
    ] {
        workdir
            .run(&format!("replay ok.plan --env {env}"))
            .expect(2, &[&format!("did you mean `{right}`?")]);
    }
}

#[test]
fn launches_that_fail_are_counted() {
    let workdir = Workdir::new();
    // The first launch is for set-up.
    let launcher = r#"echo >>calls; [ $(wc -l <calls) = 2 ] && { echo refused; exit 3; }
        exec mpiexec.mpich "$@""#;
    workdir.write("launcher", launcher);
    let flags = "--mpi mpicc.mpich --launcher 'sh launcher -n {ranks}' --ranks 2 --max-bytes 64";
    let output = workdir.run(&format!("run mpi --cases 2 --seed 1 {flags}"));
    assert!(
        output.stdout.contains("launches failed") && output.stdout.contains("refused"),
        "{}",
        output.stdout
    );
    let run = &workdir.report("layerfuzz-out")["runs"][0];
    assert!(run["failed_launches"] == 1 && run["launches"] != 1, "{run}");
}
