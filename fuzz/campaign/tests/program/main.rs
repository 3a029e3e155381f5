//! The program from outside, as a user or a script meets it, on the real MPIs and compilers.

mod bad_compilers;
mod bad_machines;
mod endurance;
mod findings;
mod namespaces;
mod released;
mod settings;
mod slurm;
mod usage;
mod workdir;
