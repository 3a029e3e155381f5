//! Internal to layerfuzz: the float campaign.
