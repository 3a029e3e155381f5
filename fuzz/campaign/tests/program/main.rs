//! The program from outside, as a user or a script meets it, on the real MPIs and compilers.

mod bad_compilers;
mod bad_machines;
mod compare;
mod endurance;
mod findings;
mod generate;
mod namespaces;
mod record;
mod released;
mod replay;
mod settings;
mod siblings;
mod slurm;
mod usage;
mod workdir;
