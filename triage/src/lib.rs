//! Internal to layerfuzz: minimize, attribute, group, store and report.
