//! A real one-node Slurm, in namespaces that have only loopback and end with it.

use crate::workdir::{Output, Workdir};

/// Starts Slurm, and runs its first argument as a script.
const SLURM: &str = r#"
set -e
PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
# The resolver answers only for a machine with an address besides 127.0.0.1.
ip address add 10.77.0.1/32 dev lo
hostname localhost
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
mkdir /run/munge /run/slurm
mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
export SLURM_CONF=/run/slurm/slurm.conf
cat >$SLURM_CONF <<CONF
ClusterName=test
SlurmctldHost=localhost
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm/spool
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName=localhost CPUs=4
PartitionName=all Nodes=ALL Default=YES
CONF
slurmctld
slurmd
exec sh -c "$1" "$0"
"#;

/// In `script`, `$0` is the program.
fn under_slurm(workdir: &Workdir, script: &str) -> Output {
    let flags = "--net --mount --uts --pid --kill-child --mount-proc";
    workdir.run_unshared(flags, SLURM, &[script.to_owned()])
}

#[test]
#[ignore = "Slurm needs root; run `make test-slurm`"]
fn srun_starts_the_ranks_and_a_job_array_merges() {
    let workdir = Workdir::new();
    // The namespaces reach no package registry.
    workdir.run("prepare").expect(0, &[]);
    let plan = "layerfuzz plan 1\nranks 3\nbcast\ngather root=1 count=1000 in-place";
    std::fs::write(workdir.path("gather.plan"), plan).unwrap();
    let triage = r#"salloc -n 4 "$0" triage gather.plan --plant gather-in-place-crash \
        --mpi mpicc.openmpi --launcher 'srun --mpi=pmix -n {ranks}'"#;
    under_slurm(&workdir, triage).expect(1, &["MPI_Gather in place", "collective"]);

    let shards = r#"export PROGRAM="$0"
        sbatch --wait --array 1-2 --wrap '"$PROGRAM" run float --embedded-only --cases 40 \
            --plant untyped-locals --seed $SLURM_ARRAY_TASK_ID --out shard-$SLURM_ARRAY_TASK_ID'
        "$0" merge shard-1 shard-2 --out all"#;
    under_slurm(&workdir, shards).expect(1, &["1 finding."]);
}
