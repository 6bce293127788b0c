//! Starts a server, for its own program and for `agent-tk up`.

use crate::broker;
use crate::gathering::Front;
use crate::responder::serve_through;
use crate::shards::{Peers, Shard};
use crate::{Protected, http, site};
use agent_tk::tst::internal::time::parse_duration;
use agent_tk::{Agent, Broker, Error, Host, Settings};
use agent_tk_console::BrokerOptions;
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::{ffi::OsString, time::Duration};

/// A server's options, but for its broker and its data folder.
#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
#[group(skip)]
pub struct Serving {
    /// Start the built-in broker here: a port on loopback, or an address such as 127.0.0.1:1883
    #[arg(long, value_name = "ADDR", value_parser = crate::arguments::parse_address)]
    listen: Option<SocketAddr>,
    /// The site file or map whose traffic it runs, or `none` to remove the site [default: the one in the data folder]
    #[arg(long, env = "AGENT_TK_SITE", value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    site: Option<OsString>,
    /// How long an agent may go on without hearing from the server
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = between(0.1, 86_400.0))]
    lease: Duration,
    /// The longest that an auction waits for offers
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = between(0.01, 600.0))]
    offer_window: Duration,
    /// How long ended missions are kept
    #[arg(long, value_name = "DURATION", default_value = "7days", value_parser = parse_duration)]
    retention: Duration,
    /// The most ended missions that are kept
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_ended)]
    max_ended: usize,
    /// The most missions that are open at once
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_open)]
    max_open: usize,
    /// The most agents that are known at once
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_agents)]
    max_agents: usize,
    /// Scales the planner's work: 0 takes the first plan that fits, and 10 searches ten times as long
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = crate::arguments::parse_effort)]
    effort: f64,
    /// Be one of N servers that share the missions, each with its own data folder: of two, 0/2 and 1/2
    #[arg(long, value_name = "I/N", default_value = "0/1")]
    shard: Shard,
    /// Never reply to a topic that matches this filter, besides the usual device topics. May be repeated
    #[arg(long, value_name = "FILTER")]
    protect: Vec<String>,
    #[command(flatten)]
    http: http::Options,
}

fn between(least: f64, most: f64) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| {
        Some(parse_duration(text)?)
            .filter(|it| (least..=most).contains(&it.as_secs_f64()))
            .ok_or(format!("it is {least} s to {most} s"))
    }
}

impl Serving {
    /// Runs this site, unless the options name one.
    pub fn or_site(&mut self, file: PathBuf) {
        self.site.get_or_insert(file.into());
    }

    /// The file whose site it is to run.
    pub fn site_file(&self) -> Option<PathBuf> {
        site::file(self.site.as_deref(), self.shard).map(PathBuf::from)
    }

    /// Serves the dashboard on this port of loopback, unless the options name an address.
    pub fn or_dashboard(&mut self, port: u16) {
        self.http.http.get_or_insert(([127, 0, 0, 1], port).into());
    }

    /// Starts the server, and the built-in broker if it is to. Both serve until the agent is shut down.
    pub async fn start(self, data_dir: &Path, broker: &BrokerOptions) -> anyhow::Result<Agent> {
        let protected = self.protect.iter().try_fold(Protected::default(), |all, filter| all.and(filter))?;
        let choice = site::choose(self.site.as_deref(), self.shard)?;
        let dashboard = self.http.bind().await?;
        let (shard, is_new) = (self.shard, !data_dir.join("db").exists());
        let host = Host::open(data_dir)?;
        shard.claim(data_dir, is_new)?;
        let broker = choose_broker(self.listen, broker)?;
        let builder = Agent::builder(shard.name()).requester_only().settings(self.settings()).site(choice.clone());
        let agent = builder.host(&host).start(&broker).await?;
        let peers = (shard.count > 1).then(|| Peers::start(agent.clone(), shard)).transpose()?;
        let peers = peers.map(|(peers, listening)| (peers, host.spawn(listening)).0);
        let front = Front::start(&agent, peers, dashboard.is_some())?;
        host.spawn(serve_through(front.clone(), agent.clone(), protected)?);
        if let Some(dashboard) = dashboard {
            tracing::info!("the dashboard is at {}", dashboard.url());
            tokio::spawn(dashboard.serve_through(front, agent.clone(), &host));
        }
        if shard.index == 0 {
            site::announce(&agent, &choice).await;
        }
        let (connection, folder) = (agent.connection().clone(), data_dir.display().to_string());
        tokio::spawn(async move {
            connection.connected_after(0).await;
            tracing::info!("taking tasks on delegation_server/delegate; missions are kept in {folder}");
        });
        Ok(agent)
    }

    fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.lease = self.lease;
        settings.offer_window = self.offer_window;
        settings.effort = self.effort;
        settings.retention = self.retention;
        settings.max_ended = self.max_ended;
        settings.max_open = self.max_open;
        settings.max_agents = self.max_agents;
        settings
    }
}

fn choose_broker(listen: Option<SocketAddr>, options: &BrokerOptions) -> anyhow::Result<Broker> {
    let usual = SocketAddr::from(([127, 0, 0, 1], 1883));
    let named = options.broker.is_some();
    if listen.is_some() && named && std::env::var("AGENT_TK_BROKER").ok() != options.broker {
        return Err(Error::Setup("give --broker to use a broker or --listen to start one, not both".into()).into());
    }
    let is_taken = || TcpStream::connect_timeout(&usual, Duration::from_secs(1)).is_ok();
    let Some(address) = listen.or_else(|| (!named && !is_taken()).then_some(usual)) else {
        let broker = options.broker()?;
        tracing::info!("using the broker at {broker}; to start the built-in one instead, give --listen");
        return Ok(broker);
    };
    if options.has_certificates() {
        let cause = "certificates are given, but the built-in broker has no TLS; give --broker mqtts://HOST";
        return Err(Error::Setup(cause.into()).into());
    }
    let broker = broker::start(address, options.credentials()?)?;
    tracing::info!("started the built-in broker at {broker}");
    if !address.ip().is_loopback() {
        tracing::warn!("{address} is open to the network with no encryption and no access rules; prefer Mosquitto");
    }
    Ok(broker)
}
