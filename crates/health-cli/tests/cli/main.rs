//! Tests of the real binary, with a module for each command or feature.

#![allow(clippy::unwrap_used, clippy::panic)]

mod agent_tools;
mod alerts;
mod awkward_input;
mod causes_real;
mod dashboard;
mod docs;
mod doctor;
mod errors;
mod explain;
mod fix;
mod fix_real;
mod fleet;
mod hook;
mod incident;
mod install;
mod jobs;
mod mcp;
mod mcp_guards;
mod mcp_real;
mod real_clients;
mod real_discovery;
mod real_setup;
mod released;
mod run;
mod serve;
mod setup;
mod traces;
mod watchdog;
