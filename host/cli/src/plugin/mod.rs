//! `cloudplug plugin`: what an author needs, from an empty folder to a cluster.

mod project;
mod shipping;
mod workbench;

pub use self::shipping::default_name;
pub use self::workbench::PluginArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Project(project::Command),
    #[command(flatten)]
    Workbench(workbench::Command),
    #[command(flatten)]
    Shipping(shipping::Command),
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Project(command) => project::run(command),
        Command::Workbench(command) => workbench::run(command).await,
        Command::Shipping(command) => shipping::run(command).await,
    }
}
