//! Disks that are full, read-only or mounted `noexec`.

use crate::workdir::{Output, Workdir};

/// Runs `line` with a small file system of its own at `disk`.
fn on_a_disk(workdir: &Workdir, mount_options: &str, line: &str) -> Output {
    std::fs::create_dir_all(workdir.path("disk")).unwrap();
    let script = format!("mount -t tmpfs -o {mount_options} tmpfs disk && {line}");
    workdir.run_unshared("--map-root-user --mount", &script, &[])
}

#[test]
#[ignore = "needs user namespaces; `make test` runs it where they work"]
fn a_disk_that_is_full_or_read_only_is_named() {
    let workdir = Workdir::new();
    let run = r#""$0" run float --embedded-only --plant untyped-locals --cases 40 --out disk"#;
    on_a_disk(&workdir, "ro", run).expect(2, &["output folder disk: Read-only file system"]);
    on_a_disk(&workdir, "size=16k", &format!("{run}; status=$?; cp -r disk left; exit $status"))
        .expect(2, &["cannot write disk/", "No space left on device"]);
    assert!(workdir.run("report left").status < 2);
}

#[test]
#[ignore = "needs user namespaces; `make test` runs it where they work"]
fn a_full_scratch_disk_gives_no_finding() {
    let workdir = Workdir::new();
    let run = |size, line| {
        let line = format!(r#"TMPDIR=$PWD/disk "$0" run {line} --seed 1"#);
        on_a_disk(&workdir, &format!("size={size}"), &line)
    };
    let float = "float --cc gcc --cases 100";
    run("4k", "mpi --cases 5").expect(2, &["No space left"]);
    run("4k", float).expect(2, &["No space left"]);
    // Set-up fits into this, and so may a short program.
    let output = run("32k", float);
    if output.status != 0 {
        output.expect(2, &["No space left"]);
    }
    workdir.expect_no_finding();
}

#[test]
#[ignore = "needs user namespaces; `make test` runs it where they work"]
fn a_scratch_or_home_folder_that_cannot_be_used_is_named() {
    let workdir = Workdir::new();
    workdir.write_cases();
    on_a_disk(&workdir, "noexec", r#"TMPDIR=$PWD/disk "$0" triage ok.program --cc gcc"#)
        .expect(2, &["set TMPDIR", "mounted noexec"]);
    let homeless = r#"env -u XDG_CACHE_HOME -u LAYERFUZZ_CACHE HOME="$PWD/disk" \
        "$0" replay ok.plan --mpi mpicc.mpich"#;
    on_a_disk(&workdir, "ro", homeless)
        .expect(2, &["set LAYERFUZZ_CACHE", "Read-only file system"]);
}
