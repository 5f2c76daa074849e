//! End-to-end and property tests. `fixtures/README.md` says where the right answers come from.
#![cfg(test)]

mod accesses;
mod advice;
mod archives;
mod audit;
mod baseline;
mod code;
mod command;
mod config;
mod containers;
mod coverage;
mod damage;
mod docs;
mod download;
mod exact;
mod formats;
mod gate;
mod harness;
mod hosts;
mod limits;
mod loading;
mod logs;
mod names;
mod printed;
mod profiles;
mod properties;
mod rules;
mod snapshots;
mod stages;
mod trend;
mod tuning;
mod unread;
