//! Sends campaigns' events to their webhooks, signed as Standard Webhooks describes.
//!
//! Each campaign that has events due gets a thread of its own, so a slow receiver delays nothing
//! but its own events. Any number of processes can poll one store: a delivery has a lease.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use coupon::{Campaign, Delivery, Event, Shop};
use hmac::{Hmac, KeyInit, Mac};
use kvengine::{Db, Name};
use sha2::Sha256;
use ureq::{Agent, tls::TlsConfig};

const ATTEMPT_MAX: Duration = Duration::from_secs(15);
const RENEWALS_PER_LEASE: u32 = 5;

/// A client that follows no redirect, and leaves the status to its caller.
#[allow(deprecated, reason = "ring builds in seconds, and with nothing but a C compiler")]
pub fn http_client(timeout: Option<Duration>) -> Agent {
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .max_redirects(0)
        .http_status_as_error(false);
    config
        .timeout_global(timeout)
        .timeout_connect(Some(ATTEMPT_MAX))
        .user_agent("Tally")
        .build()
        .into()
}

/// The sender of all campaigns' events.
pub struct Webhooks {
    db: Db,
    client: Agent,
    senders: HashMap<Name, JoinHandle<()>>,
}

impl Webhooks {
    /// Sends nothing until it is [polled](Self::poll).
    pub fn new(db: Db) -> Self {
        Self { db, client: http_client(Some(ATTEMPT_MAX)), senders: HashMap::new() }
    }

    /// Starts sending whatever is due. Call it a few times a second.
    pub fn poll(&mut self) -> Result<(), coupon::Error> {
        self.senders.retain(|_, sender| !sender.is_finished());
        let shop = Shop::new(self.db.clone());
        for name in shop.campaigns_with_webhooks()? {
            let campaign = shop.campaign(name.clone());
            if self.senders.contains_key(&name) {
                continue;
            }
            let Ok(Some(delivery)) = campaign.due_delivery() else { continue };
            let (db, client) = (self.db.clone(), self.client.clone());
            let sender = thread::Builder::new().name("webhook".into()).spawn(move || {
                // Whatever was not recorded is sent again once the lease has lapsed.
                let _ = send_all(&campaign, delivery, &db, &client);
            });
            self.senders.extend(sender.map(|sender| (name, sender)));
        }
        Ok(())
    }
}

fn send_all(
    campaign: &Campaign,
    first: Delivery,
    db: &Db,
    client: &Agent,
) -> Result<(), coupon::Error> {
    let mut next = Some(first);
    while let Some(delivery) = next {
        let (sent, failure) = send_while_leased(campaign, &delivery, db, client);
        if let Some(failure) = &failure {
            tracing::warn!(campaign = %campaign.name(), failure, "a webhook failed and will be tried again");
        }
        campaign.record_delivery(delivery, sent, failure)?;
        next = campaign.due_delivery()?;
    }
    Ok(())
}

/// How many of the events arrived, and why the next did not, if it was tried.
fn send_while_leased(
    campaign: &Campaign,
    delivery: &Delivery,
    db: &Db,
    client: &Agent,
) -> (usize, Option<String>) {
    thread::scope(|scope| {
        let (_sending, ended) = mpsc::channel::<()>();
        let renewer = scope.spawn(move || {
            let pause = Delivery::LEASE / RENEWALS_PER_LEASE;
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout)
                && campaign.renew_delivery(delivery).unwrap_or(false)
            {}
        });
        let mut sent = 0;
        for event in delivery.events.iter().take_while(|_| !renewer.is_finished()) {
            if let Err(failure) = send(event, delivery, db, client) {
                return (sent, Some(failure));
            }
            sent += 1;
        }
        (sent, None)
    })
}

fn send(event: &Event, delivery: &Delivery, db: &Db, client: &Agent) -> Result<(), String> {
    let (body, seconds) =
        (serde_json::to_string(event).expect("events are plain data"), db.now().seconds());
    let request = (client.post(delivery.url.as_str()).content_type("application/json"))
        .header("webhook-id", &event.id)
        .header("webhook-timestamp", seconds)
        .header("webhook-signature", signature(&delivery.key, &event.id, seconds, &body));
    // A URL can hold a secret, so the message does not.
    let mut response = request
        .send(body)
        .map_err(|error| error.to_string().replace(delivery.url.as_str(), "the URL"))?;
    // Read so that the connection can be used again.
    let _ = response.body_mut().with_config().limit(64 << 10).read_to_vec();
    if response.status().is_success() {
        Ok(())
    } else {
        Err(format!("the receiver answered {}", response.status()))
    }
}

fn signature(key: &[u8], id: &str, seconds: i64, body: &str) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.update(format!("{id}.{seconds}.{body}").as_bytes());
    format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example that the Standard Webhooks libraries test with.
    #[test]
    fn the_signature_is_the_standard_one() {
        let key = STANDARD.decode("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        let signed =
            signature(&key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, r#"{"test": 2432232314}"#);
        assert_eq!(signed, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }
}
