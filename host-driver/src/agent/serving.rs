//! Which part of the agent serves each call.

use super::connections::Aim;
use super::{Agent, Caller, LATER, Outcome};
use crate::Device;
use crate::protocol::{Answer, Call};

impl<D: Device> Agent<D> {
    pub(super) fn serve(&mut self, caller: Caller, call: Call) -> Outcome {
        let page = caller.page;
        match call {
            Call::Describe => Ok(Some(Answer::Card(self.card))),
            Call::Reserve(bytes) => self.reserve(page, bytes),
            Call::Release(iova) => self.release(page, iova),
            Call::CreateTag => self.create_tag(page),
            Call::DestroyTag(tag) => self.destroy_tag(page, tag),
            Call::Register(spec) => self.register(caller, spec),
            Call::SetRegion {
                handle,
                tag,
                remote_write,
                remote_read,
                remote_atomic,
            } => self.change_region(
                caller,
                handle,
                tag,
                [remote_write, remote_read, remote_atomic],
            ),
            Call::Deregister(handle) => self.deregister(caller, handle),
            Call::CreateCq(ring) => self.create_cq(caller, ring),
            Call::MoveCq(cq, ring) => self.move_cq(caller, cq, ring),
            Call::DestroyCq(cq) => self.destroy_cq(page, cq),
            Call::CreatePool(spec) => self.create_pool(caller, spec),
            Call::ArmPool(pool, mark) => self.arm_pool(caller, pool, mark),
            Call::DestroyPool(pool) => self.destroy_pool(caller, pool),
            Call::CreateVi(spec) => self.create_vi(page, spec),
            Call::CreateVis(bundle) => self.create_vis(caller, &bundle),
            Call::SetVi(vi, tag, service) => self.change_vi(caller, vi, tag, service),
            Call::DestroyVi(vi) => self.destroy_vi(page, vi),
            Call::Listen(discriminator) => self.listen(caller, discriminator),
            Call::Accept(connection, start) => self.accept(caller, connection, start),
            Call::Reject(connection) => self.reject(page, connection),
            Call::Connect {
                start,
                own,
                host,
                sought,
            } => self.connect_vi(caller, start, host, Aim::Listener { own, sought }),
            Call::ConnectPeer {
                start,
                own,
                host,
                sought,
            } => self.connect_vi(caller, start, host, Aim::Peer { own, sought }),
            Call::Address(vi) => self.address(page, vi),
            Call::ConnectDirect {
                start,
                peer,
                ack_timeout,
            } => self.connect_directly(caller, start, peer, ack_timeout),
            Call::OpenPort { port, backlog } => self.open_port(page, port, backlog),
            Call::ClosePort(port) => self.close_port(page, port),
            Call::ConnectPort { start, to, data } => {
                self.connect_vi(caller, start, *to.ip(), Aim::port(to.port(), &data)?)
            }
            Call::AcceptPort {
                connection,
                start,
                data,
            } => self.accept_port(caller, connection, start, &data),
            Call::RejectPort(connection, data) => self.reject_port(page, connection, &data),
            Call::Cancel(id) => self.cancel(Caller { page, id }),
            Call::Disconnect(vi) => self.disconnect_vi(caller, vi, false),
            Call::DisconnectDrained(vi) => self.disconnect_vi(caller, vi, true),
            Call::HostByName(name) => self.names.by_name(&name).map(Some),
            Call::HostByAddress(address) => self.names.by_address(address).map(Some),
            Call::Usage => Ok(Some(Answer::Usage(self.usage()))),
            Call::Hosts(skip) => Ok(Some(self.names.list(skip))),
            Call::Counters => self.ask_counters(caller),
            Call::Links => self.ask_links(caller),
            Call::NextVi(first) => Ok(Some(self.next_vi(first))),
            Call::InspectVi(vi) => self.inspect_vi(caller, vi),
            Call::NextPool(first) => Ok(Some(self.next_pool(first))),
            Call::LoopBack(turn) => self.loop_back(page, turn),
            Call::NextFunction(first) => self.ask_function(caller, first),
            Call::ChangeAdapter { change, force } => self.change_adapter(caller, *change, force),
            Call::Close => {
                self.close(page, Some(caller));
                LATER
            }
        }
    }
}
