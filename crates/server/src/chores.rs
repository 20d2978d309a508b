//! The jobs' recurring work, for as long as the process runs. Any of it can be cut off at any point.

use std::{fmt::Display, io, thread, time::Duration};

use kvengine::Db;

pub fn start(db: &Db) -> io::Result<()> {
    let (shop, boards, sites) = (
        coupon::Shop::new(db.clone()),
        voting::Boards::new(db.clone()),
        uvcount::Sites::new(db.clone()),
    );
    let mut webhooks = web::Webhooks::new(db.clone());
    repeat("webhooks", Duration::from_millis(250), move || webhooks.poll())?;
    repeat("shop", Duration::from_secs(1), move || shop.maintain())?;
    repeat("boards", Duration::from_secs(60), move || boards.maintain())?;
    repeat("sites", Duration::from_secs(60), move || sites.maintain())
}

fn repeat<E: Display>(
    name: &'static str,
    pause: Duration,
    mut chore: impl FnMut() -> Result<(), E> + Send + 'static,
) -> io::Result<()> {
    let repeated = move || {
        let mut was_failing = false;
        loop {
            let failure = chore().err();
            if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
                tracing::warn!(chore = name, %error, "background work failed, and will be tried again");
            }
            was_failing = failure.is_some();
            thread::sleep(pause);
        }
    };
    thread::Builder::new().name(name.into()).spawn(repeated).map(drop)
}
