//! Ranks on two hosts, which are network namespaces with a `/dev/shm` and a name of their own.

use crate::workdir::{Output, Workdir};

/// Runs the program beside two hosts, all in namespaces that end with it. `./rsh HOST COMMAND`
/// stands in for ssh, and like it passes on no environment.
const CLUSTER: &str = r#"
set -e
PATH=$PATH:/usr/sbin:/sbin
mount -t tmpfs tmpfs /run
ip link set lo up
ip link add switch type bridge
ip address add 10.77.0.254/24 dev switch
ip link set switch up
for n in 1 2; do
    host=10.77.0.$n
    ip netns add $host
    ip link add port$n type veth peer name eth0 netns $host
    ip link set port$n master switch up
    ip -n $host address add $host/24 dev eth0
    ip -n $host link set eth0 up
    ip -n $host link set lo up
done
cat >/run/rsh <<'RSH'
#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
host=$1
shift
exec env -i PATH="$PATH" HOME="$HOME" TMPDIR=/run ip netns exec "$host" unshare --uts --ipc \
    sh -c "hostname host${host##*.} && mount -t tmpfs tmpfs /dev/shm && $*"
RSH
chmod +x /run/rsh
exec "$0" "$@" --listen 10.77.0.254
"#;

const OPEN_MPI: &str = "--mpi mpicc.openmpi --launcher 'mpiexec.openmpi \
    --mca plm_rsh_agent /run/rsh --mca plm_rsh_no_tree_spawn 1 \
    --mca pml ob1 --mca btl self,vader,tcp --bind-to none \
    --host 10.77.0.1:4,10.77.0.2:4 --map-by node -n {ranks}'";
const MPICH: &str = "--mpi mpicc.mpich --launcher 'mpiexec.mpich -launcher rsh \
    -launcher-exec /run/rsh -iface switch -hosts 10.77.0.1,10.77.0.2 -n {ranks}' \
    --env UCX_TLS=self,tcp UCX_NET_DEVICES=eth0";

fn on_two_hosts(workdir: &Workdir, line: &str) -> Output {
    let flags = "--map-root-user --net --mount --pid --kill-child --mount-proc";
    workdir.run_unshared(flags, CLUSTER, &shlex::split(line).unwrap())
}

#[test]
#[ignore = "needs user namespaces; `make test` runs it where they work"]
fn each_kind_of_verdict_comes_back_from_other_hosts() {
    let workdir = Workdir::new();
    // The namespaces reach no package registry.
    workdir.run("prepare").expect(0, &[]);
    let plans = [
        ("1", "barrier late=1 repeat=5\nallreduce count=50000 seed=1"),
        ("2", "bcast\nbarrier late=2"),
        ("3", "gather root=1 count=1000 in-place"),
        ("4", "split new=1 members=0,1\nbarrier comm=1"),
    ];
    for (name, steps) in plans {
        let ranks = if name == "1" { 4 } else { 3 };
        let text = format!("layerfuzz plan 1\nranks {ranks}\n{steps}");
        std::fs::write(workdir.path(&format!("{name}.plan")), text).unwrap();
    }
    let faults = "--plant barrier-no-release --plant gather-in-place-crash";
    for stack in [OPEN_MPI, MPICH] {
        on_two_hosts(&workdir, &format!("replay 1.plan {stack}")).expect(0, &["pass"]);
        on_two_hosts(&workdir, &format!("replay 2.plan 3.plan {faults} {stack}")).expect(
            1,
            &["left the barrier before rank", "rank 1 was killed by SIGSEGV in MPI_Gather"],
        );
        on_two_hosts(&workdir, &format!("replay 4.plan --plant partial-barrier-hang {stack}"))
            .expect(1, &["is stuck in MPI_Barrier"]);
    }
}

#[test]
#[ignore = "needs user namespaces; `make test` runs it where they work"]
fn a_launcher_gets_time_to_clean_up_on_other_hosts() {
    let workdir = Workdir::new();
    workdir.run("prepare").expect(0, &[]);
    workdir.write("ok.plan", "layerfuzz plan 1\nranks 2\nbcast");
    workdir.write("slow", r#"touch left.$$; "$@" & trap '' TERM; wait; sleep 0.4; rm left.$$"#);
    let stack = MPICH.replace("--launcher '", "--launcher 'sh slow ");
    on_two_hosts(&workdir, &format!("replay ok.plan {stack}")).expect(0, &["pass"]);
    workdir.run_script("! ls left.*").expect(0, &[]);
}
