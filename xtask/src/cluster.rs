//! A cluster of three primaries with replicas, put together with plain commands.

use anyhow::{Context, Result};

use crate::{Launch, Server, free_port, wait_until};

const PRIMARIES: usize = 3;
const SLOTS: usize = 16_384;

/// A running cluster, which is killed when dropped.
#[derive(Debug)]
pub struct Cluster {
    /// The first primaries, and then their replicas in turn.
    pub nodes: Vec<Server>,
}

impl Launch {
    /// Starts three primaries with `replicas` each, and waits until every node knows the whole
    /// cluster and every replica is in step. A dead primary is replaced within seconds.
    pub fn start_cluster(&self, replicas: usize) -> Result<Cluster> {
        let (mut nodes, mut bus_ports) = (Vec::new(), Vec::new());
        for _ in 0..PRIMARIES * (1 + replicas) {
            let bus_port = free_port()?.to_string();
            let launch = (self.clone())
                .args(["--cluster-enabled", "yes", "--cluster-port", &bus_port])
                .args(["--cluster-node-timeout", "2000", "--repl-diskless-sync-delay", "0"])
                // A replica that has never been sent anything does not stand for election.
                .args(["--repl-ping-replica-period", "1"]);
            nodes.push(launch.start()?);
            bus_ports.push(bus_port);
        }
        for (index, node) in nodes.iter().enumerate() {
            node.call::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()])?;
            if index < PRIMARIES {
                let (first, end) = (index * SLOTS / PRIMARIES, (index + 1) * SLOTS / PRIMARIES);
                let range = [first.to_string(), (end - 1).to_string()];
                node.call::<()>(&["CLUSTER", "ADDSLOTSRANGE", &range[0], &range[1]])?;
            }
            for (earlier, bus_port) in nodes[..index].iter().zip(&bus_ports) {
                let port = earlier.port().to_string();
                node.call::<()>(&["CLUSTER", "MEET", "127.0.0.1", &port, bus_port])?;
            }
        }
        for (index, replica) in nodes.iter().enumerate().skip(PRIMARIES) {
            let primary: String = nodes[index % PRIMARIES].call(&["CLUSTER", "MYID"])?;
            wait_until("a replica knows its primary", || {
                replica.call::<()>(&["CLUSTER", "REPLICATE", &primary]).is_ok()
            })?;
        }
        let says =
            |node: &Server, topic| node.call::<String>(&["CLUSTER", topic]).unwrap_or_default();
        wait_until("the cluster has formed", || {
            nodes.iter().enumerate().all(|(index, node)| {
                says(node, "INFO").contains("cluster_state:ok")
                    && says(node, "NODES").matches("slave").count() == PRIMARIES * replicas
                    && (index < PRIMARIES || node.reports("replication", "master_link_status:up"))
            })
        })?;
        Ok(Cluster { nodes })
    }
}

impl Cluster {
    /// `redis+cluster://` and the first primaries' addresses.
    pub fn url(&self) -> String {
        let address = |node: &Server| format!("127.0.0.1:{}", node.port());
        let seeds: Vec<_> = self.nodes[..PRIMARIES].iter().map(address).collect();
        format!("redis+cluster://{}", seeds.join(","))
    }

    /// Kills one of the first primaries, waits until its first replica has taken over, and brings
    /// it back as the replica of that one.
    pub fn replace_primary(&mut self, index: usize) -> Result<()> {
        self.nodes[index].kill();
        let successor = &self.nodes[index + PRIMARIES];
        wait_until("a replica takes over", || successor.reports("replication", "role:master"))?;
        let former = &mut self.nodes[index];
        former.restart()?;
        wait_until("it is in step", || former.reports("replication", "master_link_status:up"))
    }

    /// The index of the node that serves `key` at present.
    pub fn owner_of(&self, key: &str) -> Result<usize> {
        // Every other node answers with a redirection.
        let serves = |node: &Server| node.call::<u64>(&["EXISTS", key]).is_ok();
        self.nodes.iter().position(serves).with_context(|| format!("no node serves {key}"))
    }
}
