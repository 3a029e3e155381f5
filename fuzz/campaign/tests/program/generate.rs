//! `generate`.

use crate::workdir::Workdir;

#[test]
fn generated_cases_follow_their_seed_and_can_be_replayed() {
    let workdir = Workdir::new();
    for (campaign, out) in [("float", "one"), ("mpi", "one"), ("float", "two"), ("mpi", "two")] {
        workdir
            .run_bare(&format!("generate {campaign} --cases 3 --seed 7 --out {out}"))
            .expect(0, &["wrote 3 cases"]);
    }
    workdir.run_script("diff -r one two && ls one | wc -l").expect(0, &["18"]);
    workdir.run_bare("replay one/float-7-000003.program").expect(0, &["pass"]);
    workdir.run_script("gcc -ffp-contract=off one/float-7-000001.c -lm && ./a.out").expect(0, &[]);
    let replayed =
        workdir.run("replay one/mpi-7-000001.plan one/mpi-7-000002.plan --mpi mpicc.mpich");
    assert!(replayed.status < 2, "{}", replayed.stderr);
    workdir
        .run_bare("generate mpi --cases 1 --out one/mpi-7-000001.c")
        .expect(2, &["cannot make the folder"]);
}
