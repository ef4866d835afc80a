//! Half a ping-pong, from before the post until the peer sees Done; or the whole of an RDMA Read.

use anyhow::Result;

use crate::bench::endpoint::{Endpoint, Target};
use crate::bench::harness::background::Background;
use crate::bench::harness::sample::{Measurement, Sample};
use crate::bench::harness::station::Station;
use crate::bench::harness::{Benchmark, breakdown};
use crate::bench::load::{Amount, KIB, Load, nanoseconds};
use crate::bench::traffic::{Choice, Op, Traffic};

pub const BENCHMARK: Benchmark = Benchmark {
    name: "latency",
    method: |traffic| match traffic.op {
        Op::Read => "the round trip of an RDMA Read".into(),
        Op::Send | Op::Write => format!("half a ping-pong of {}", traffic.messages()),
    },
    unit: "ns",
    decimals: 0,
    sweep: &[8, 64, 256, KIB, 4 * KIB, 16 * KIB, 64 * KIB],
    amount: Amount::PING_PONG,
    traffic: Traffic::of(Op::Send),
    choices: &[Choice::Op, Choice::UnderLoad, Choice::Breakdown],
    loss: 0.0,
    servers: 1,
    needs_simulator: None,
    client,
    server,
    measure,
};

fn client(endpoints: &mut [Endpoint], station: Station) -> Result<Sample> {
    let (endpoint, others) = endpoints.split_first_mut().expect("there is a server");
    expect_all(endpoint)?;
    endpoint.expect_signals(1)?;
    let target = endpoint.greet()?;
    let mut background = Background::start(others.first_mut())?;

    let traffic = endpoint.load.traffic;
    let watched = traffic.breakdown.then(|| station.simulator()).transpose()?;
    let mut sample = Sample::default();
    for message in 0..endpoint.load.messages {
        background.as_mut().map(Background::top_up).transpose()?;
        if let Some(context) = watched {
            breakdown::watch(context);
        }
        let start = endpoint.now();
        post(endpoint, message, target)?;
        arrival(endpoint, message)?;
        let round_trip = endpoint.now() - start;
        if let Some(context) = watched {
            sample.breakdown.add(context, traffic.op, round_trip)?;
        }
        endpoint.check(message..message + 1)?;
        sample.elapsed += round_trip;
        sample.round_trips_ns.push(nanoseconds(round_trip));
    }

    if traffic.op == Op::Read {
        // The server cannot tell when it has been read.
        endpoint.signal()?;
    }
    if let Some(background) = background {
        let (bytes, elapsed) = background.stop()?;
        sample.counts = vec![("load_bytes", bytes), ("load_ns", nanoseconds(elapsed))];
    }
    endpoint.finish_sends()?;
    endpoint.await_signal()?;
    Ok(sample)
}

fn server(endpoints: &mut [Endpoint]) -> Result<()> {
    let (endpoint, others) = endpoints.split_first_mut().expect("there is a client");
    let is_read = endpoint.load.traffic.op == Op::Read;
    expect_all(endpoint)?;
    endpoint.expect_signals(is_read.into())?;
    let target = endpoint.greet()?;
    let mut background = Background::start(others.first_mut())?;

    if is_read && let Some(background) = &mut background {
        while !endpoint.has_signal()? {
            background.replace_oldest()?;
        }
    } else if is_read {
        endpoint.await_signal()?;
    } else {
        for message in 0..endpoint.load.messages {
            arrival(endpoint, message)?;
            post(endpoint, message, target)?;
            endpoint.check(message..message + 1)?;
            background.as_mut().map(Background::top_up).transpose()?;
        }
    }
    // The signal says that the data was right. It must not share the path with the last answer.
    endpoint.finish_sends()?;
    background.map(Background::stop).transpose()?;
    endpoint.signal()?;
    endpoint.finish_sends()
}

fn expect_all(endpoint: &mut Endpoint) -> Result<()> {
    let messages = endpoint.load.messages;
    match endpoint.load.traffic.op {
        Op::Send => (0..messages).try_for_each(|message| endpoint.expect_message(message)),
        Op::Write => endpoint.expect_signals(messages),
        Op::Read => Ok(()),
    }
}

fn post(endpoint: &mut Endpoint, message: usize, target: Target) -> Result<()> {
    match endpoint.load.traffic.op {
        Op::Send => endpoint.send(message),
        Op::Write => endpoint.write_with_number(message, target),
        Op::Read => endpoint.read(message, target),
    }
}

fn arrival(endpoint: &mut Endpoint, message: usize) -> Result<()> {
    match endpoint.load.traffic.op {
        Op::Send => endpoint.await_message(),
        Op::Write => endpoint.await_number(message),
        Op::Read => endpoint.finish_send(),
    }
}

fn measure(load: Load, sample: &Sample) -> Measurement {
    let legs = if load.traffic.op == Op::Read { 1 } else { 2 };
    let mut details = sample.spread(legs);
    if load.traffic.under_load {
        let gbps = 8.0 * sample.count("load_bytes") as f64 / sample.count("load_ns") as f64;
        details.push(("load_gbps", gbps.into()));
    }
    Measurement {
        value: nanoseconds(sample.elapsed) as f64 / (legs as f64 * load.messages as f64),
        details,
    }
}
