//! A container as CI systems give it: no `unshare`, and a small `/dev/shm`.

use crate::{Bench, Ran};

/// Runs `line`, then lists what it left behind.
fn in_a_container(bench: &Bench, shared_memory: &str, line: &str) -> Ran {
    // The namespaces reach no package registry.
    bench.run("prepare").expect(0, &[]);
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
    bench.run_apart(flags, &script, &[])
}

#[test]
#[ignore = "needs user namespaces; `make test` runs it where they work"]
fn crashes_are_triaged_on_both_stacks_in_64_mb_and_leave_nothing() {
    let bench = Bench::new();
    bench.write("crash.plan", "layerfuzz plan 1\nranks 6\nbcast\ngather count=1000 in-place");
    for wrapper in ["mpicc.mpich", "mpicc.openmpi"] {
        let line = format!(
            "triage crash.plan --plant gather-in-place-crash --mpi {wrapper} --out {wrapper}"
        );
        let ran = in_a_container(&bench, "64m", &line).expect(1, &["1 finding.", "left: ."]);
        assert!(!ran.stdout.contains("launches failed"), "{}", ran.stdout);
        let finding = bench.findings(wrapper).remove(0);
        assert!(
            finding["layer"] == "collective" && finding["reproducer"].is_string(),
            "{finding:#}"
        );
    }
}

#[test]
#[ignore = "needs user namespaces; `make test` runs it where they work"]
fn shared_memory_that_runs_out_gives_no_finding() {
    let bench = Bench::new();
    bench.write("wide.plan", "layerfuzz plan 1\nranks 8\nalltoall count=900 repeat=300");
    for (wrapper, size) in
        itertools::iproduct!(["mpicc.mpich", "mpicc.openmpi"], ["4k", "300k", "6m"])
    {
        let ran = in_a_container(&bench, size, &format!("triage wide.plan --mpi {wrapper}"));
        if ran.status != 0 {
            ran.expect(2, &["/dev/shm"]);
        }
    }
}
