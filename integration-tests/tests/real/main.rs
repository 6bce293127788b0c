//! agent-tk as its users meet it: real processes, real brokers and real disks.

/// Makes each `async fn(Site)` a test on the built-in broker, with an ignored twin on Mosquitto.
macro_rules! on_both_brokers {
    ($($name:ident),* $(,)?) => {
        mod embedded {$(
            #[tokio::test]
            async fn $name() {
                super::$name(crate::site().await).await;
            }
        )*}
        mod mosquitto {$(
            #[tokio::test]
            #[ignore = "needs Mosquitto"]
            async fn $name() {
                super::$name(crate::mosquitto_site().await).await;
            }
        )*}
    };
}

mod samples;
mod services;

use agent_tk_integration_tests::{BrokerKind, Site, programs};

async fn site() -> Site {
    Site::new(programs!(), BrokerKind::Embedded).await
}

async fn mosquitto_site() -> Site {
    Site::new(programs!(), BrokerKind::Mosquitto).await
}
