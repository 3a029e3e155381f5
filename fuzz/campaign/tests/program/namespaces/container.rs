//! A container as CI systems give it: no `unshare`, and a small `/dev/shm`.

use crate::workdir::{Output, Workdir};

/// Runs `line`, then lists what it left behind.
fn in_a_container(workdir: &Workdir, shared_memory: &str, line: &str) -> Output {
    // The namespaces reach no package registry.
    workdir.run("prepare").expect(0, &[]);
    let script = format!(
        r#"set -e
        PATH=$PATH:/usr/sbin:/sbin ip link set lo up
        mount -t tmpfs -o size={shared_memory} tmpfs /dev/shm
        echo 0 >/proc/sys/user/max_user_namespaces
        if unshare --user true; then exit 99; fi
        export TMPDIR=$(mktemp -d)
        "$0" {line} && status=0 || status=$?
        echo "left: $(find /dev/shm "$TMPDIR" -mindepth 1; tail -n +2 /proc/sysvipc/shm)."
        rm -r "$TMPDIR"
        exit $status"#
    );
    let flags = "--map-root-user --net --ipc --mount --pid --kill-child --mount-proc";
    workdir.run_unshared(flags, &script, &[])
}

#[test]
#[ignore = "needs user namespaces; `make test` runs it where they work"]
fn crashes_are_triaged_on_both_stacks_in_64_mb_and_leave_nothing() {
    let workdir = Workdir::new();
    workdir.write("crash.plan", "layerfuzz plan 1\nranks 6\nbcast\ngather count=1000 in-place");
    for wrapper in ["mpicc.mpich", "mpicc.openmpi"] {
        let line = format!(
            "triage crash.plan --plant gather-in-place-crash --mpi {wrapper} --out {wrapper}"
        );
        let output = in_a_container(&workdir, "64m", &line).expect(1, &["1 finding.", "left: ."]);
        assert!(!output.stdout.contains("launches failed"), "{}", output.stdout);
        let finding = workdir.findings(wrapper).remove(0);
        assert!(
            finding["layer"] == "collective" && finding["reproducer"].is_string(),
            "{finding:#}"
        );
    }
}

#[test]
#[ignore = "needs user namespaces; `make test` runs it where they work"]
fn shared_memory_that_runs_out_gives_no_finding() {
    let workdir = Workdir::new();
    workdir.write("wide.plan", "layerfuzz plan 1\nranks 8\nalltoall count=900 repeat=300");
    for (wrapper, size) in
        itertools::iproduct!(["mpicc.mpich", "mpicc.openmpi"], ["4k", "300k", "6m"])
    {
        let output = in_a_container(&workdir, size, &format!("triage wide.plan --mpi {wrapper}"));
        if output.status != 0 {
            output.expect(2, &["/dev/shm"]);
        }
    }
}
