mod evidence;
mod misbehaving;
mod model;
mod own_telemetry;
mod playbooks;
mod reasoning;
mod world;
