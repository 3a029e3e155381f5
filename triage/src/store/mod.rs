//! What is kept on disk: the output folder with its corpus, and the file of known findings.

pub mod corpus;
pub mod folder;
pub mod known_file;
pub mod merge;
