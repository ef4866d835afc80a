//! Both ways to connect, and a VI that two threads share.

use std::sync::{Arc, mpsc};

use viaduct_sim::{Channel, Config, Stepped};
use vipl::{Access, Error, ErrorCode, Fault, Nic, Reliability, Vi, ViState, Work};

use crate::{PATIENCE, connect, fault, holding, on_two_nodes, other_host};

#[test]
fn a_server_sees_who_asks_and_whatever_it_does_not_accept_is_rejected() {
    on_two_nodes(|context| {
        let nic = Nic::open()?;
        if context.node() == 0 {
            let vi = nic.vi().reliability(Reliability::Reception);
            let vi = vi.max_transfer(77).access(Access::Read).create()?;
            let call = || loop {
                match vi.connect(b"client", other_host(context), b"server", PATIENCE) {
                    Err(Error::NoMatch) => {}
                    outcome => break outcome,
                }
            };
            for _ in 0..3 {
                assert_eq!(call(), Err(Error::Rejected));
            }
            assert_eq!(call()?.access, Access::Write);
            assert_eq!(vi.state()?, ViState::Connected);
            context.barrier();
            return Ok(());
        }
        let wait = || nic.connect_wait(b"server", PATIENCE);
        wait()?.reject()?;
        drop(wait()?);
        let unlike = nic.vi().max_transfer(77).create()?;
        assert_eq!(wait()?.accept(&unlike), Err(Error::InvalidReliability));

        let request = wait()?;
        assert_eq!(
            (request.host(), request.discriminator()),
            (other_host(context), &b"client"[..])
        );
        let peer = request.peer();
        assert_eq!(peer.access, Access::Read);
        let vi = nic.vi().reliability(peer.reliability);
        let vi = vi
            .max_transfer(peer.max_transfer)
            .access(Access::Write)
            .create()?;
        request.accept(&vi)?;
        context.barrier();
        Ok(())
    });
}

#[test]
fn peer_requests_run_side_by_side_and_one_can_be_dropped() {
    on_two_nodes(|context| {
        let nic = Nic::open()?;
        let [first, second, lonely] =
            [1, 2, 3].map(|bytes| nic.vi().max_transfer(bytes).create().unwrap());
        let (own, theirs) = (context.node() as u8, 1 - context.node() as u8);
        lonely.peer_request(&[own], other_host(context), b"nobody", None)?;
        for (vi, number) in [(&first, 1), (&second, 2)] {
            vi.peer_request(
                &[own, number],
                other_host(context),
                &[theirs, number],
                PATIENCE,
            )?;
        }
        assert_eq!(second.peer_wait()?.max_transfer, 2);
        let peer = loop {
            if let Some(peer) = first.peer_done()? {
                break peer;
            }
        };
        assert_eq!(peer.max_transfer, 1);
        assert_eq!(lonely.peer_done(), Ok(None));
        assert_eq!(lonely.state()?, ViState::ConnectPending);
        drop(lonely);
        context.barrier();
        Ok(())
    });
}

#[test]
fn one_thread_can_post_and_disconnect_while_another_waits() {
    let shared = Channel::<Arc<Vi>>::new();
    let mut run = Stepped::new(Config::default()).unwrap();
    let poster = run.spawn(0, |context| {
        let nic = Nic::open()?;
        let vi = Arc::new(nic.vi().create()?);
        vi.post_receive(nic.buffer(8)?)?;
        connect(context, &vi)?;
        shared.send(context, vi.clone());
        context.sleep_ns(50_000);
        vi.post_receive(nic.buffer(9)?)?;
        vi.post_send(Work::send(holding(&nic, b"echo")?))?;
        context.sleep_ns(50_000);
        vi.disconnect()
    });
    let waiter = run.spawn(0, |context| {
        let vi = shared.receive(context);
        assert_eq!(&vi.receive_wait(None).unwrap().buffers[0][..], b"echo");
        let (fault, buffers) = fault(vi.receive_wait(None));
        (fault, buffers[0].capacity())
    });
    let echo = run.spawn(1, |context| {
        let nic = Nic::open()?;
        let vi = nic.vi().create()?;
        vi.post_receive(nic.buffer(8)?)?;
        connect(context, &vi)?;
        vi.post_send(Work::send(vi.receive_wait(PATIENCE)?.buffers))?;
        context.sleep_ns(200_000);
        vi.state()
    });
    run.run().unwrap();
    assert_eq!(poster.result(), Ok(()));
    assert_eq!(waiter.result(), (Fault::Flushed, 9));
    assert_eq!(echo.result(), Ok(ViState::Error));
}

#[test]
fn an_error_that_no_completion_shows_reaches_the_handler() {
    on_two_nodes(|context| {
        let nic = Nic::open()?;
        let (sender, reports) = mpsc::channel();
        nic.on_error(move |report| sender.send((report.vi, report.code)).unwrap())?;
        let vi = nic.vi().reliability(Reliability::Unreliable).create()?;
        connect(context, &vi)?;
        vi.post_send(Work::send([]))?;
        context.sleep_ns(50_000);
        assert_eq!(
            reports.try_recv(),
            Ok((Some(vi.id()), ErrorCode::ReceiveQueueEmpty))
        );
        Ok(())
    });
}
