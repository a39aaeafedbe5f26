mod audit;
mod cluster_file;
mod decisions;
mod fixture;
mod secret;
