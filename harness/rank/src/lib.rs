//! Internal to layerfuzz: the worker that runs as each MPI rank.
