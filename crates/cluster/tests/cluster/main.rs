mod changes;
mod containers;
mod network;
mod placement;
mod ranking;
mod scene;
mod workloads;
