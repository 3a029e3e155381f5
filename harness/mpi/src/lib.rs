//! Internal to layerfuzz: the MPI campaign.
