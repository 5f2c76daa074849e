//! End-to-end and property tests. `fixtures/README.md` says where the right answers come from.
#![cfg(test)]

mod accesses;
mod archives;
mod baseline;
mod calculators;
mod ci_output;
mod cli;
mod code;
mod config;
mod conformance;
mod containers;
mod coverage;
mod damage;
mod docs;
mod download_size;
mod formats;
mod gate;
mod harness;
mod image_loading;
mod limits;
mod logs;
mod measured_advice;
mod names;
mod pipeline;
mod printed;
mod profiles;
mod properties;
mod rules;
mod show_and_size;
mod snapshots;
mod stages;
mod trend;
mod unreadable_input;
