//! The hot operation of each job, in process and in memory. The data grows as it is measured.

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use kvengine::Db;
use tally_benches::libraries::{article, board, campaign, order, site, visit, vote};
use voting::PageQuery;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn time<R, T>(criterion: &mut Criterion, name: &str, make: fn(u64) -> R, run: impl Fn(R) -> T) {
    let mut numbers = 0..;
    criterion.bench_function(name, |bencher| {
        let next = || make(numbers.next().expect("it has no end"));
        bencher.iter_batched(next, |request| drop(run(request)), BatchSize::NumIterations(256));
    });
}

fn jobs(criterion: &mut Criterion) {
    let db = Db::in_memory();
    let (campaign, board) = (campaign(&db, "c").unwrap(), board(&db, "b").unwrap());
    time(criterion, "order", order, |order| campaign.order(order).unwrap());
    time(criterion, "order/repeat", |_| order(0), |order| campaign.order(order).unwrap());
    time(criterion, "vote", vote, |vote| board.vote(vote).unwrap());
    time(criterion, "page", |_| PageQuery::default(), |query| board.page(query).unwrap());
    time(criterion, "post", article, |article| board.post(article).unwrap());
    for method in ["bitmap", "hash", "hll"] {
        let site = site(&db, method, method).unwrap();
        time(criterion, &format!("visit/{method}"), visit, |visit| site.visit(visit).unwrap());
    }
}

criterion_group!(benches, jobs);
criterion_main!(benches);
