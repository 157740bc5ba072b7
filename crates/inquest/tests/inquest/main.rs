//! The real binary, driven as people and their tools drive it.

mod access;
mod alertmanager;
mod approving;
mod backup;
mod baselines;
mod changes;
mod cluster;
mod commands;
mod connections;
mod control_plane;
mod damage;
mod demo;
mod durability;
mod investigating;
mod kubernetes;
mod program;
mod provision;
mod scene;
mod serving;
mod upgrading;
