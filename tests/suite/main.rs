//! End-to-end and property tests. `fixtures/README.md` says where the right answers come from.
#![cfg(test)]

mod accesses;
mod archives;
mod baseline;
mod calculators;
mod ci_output;
mod cli;
mod code_change;
mod config;
mod conformance;
mod containers;
mod coverage;
mod docs;
mod download_size;
mod formats;
mod gate;
mod harness;
mod image_loading;
mod limits;
mod logs;
mod machine_code;
mod malformed_input;
mod measured_advice;
mod names;
mod parser_properties;
mod pipeline;
mod pipeline_properties;
mod pitfalls;
mod printed;
mod profiles;
mod requirements;
mod rules;
mod show_and_size;
mod snapshots;
mod trend;
mod unreadable_input;
