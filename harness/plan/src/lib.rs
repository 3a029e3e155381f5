//! Internal to layerfuzz: MPI plans and the model of their results.
