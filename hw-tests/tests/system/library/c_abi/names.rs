//! The sources of the name service, and their order. Only `localhost` reaches the system's resolver.

use std::ffi::{CStr, CString};
use std::path::Path;

use super::*;

fn init(nic: Handle, path: &Path) -> Return {
    let path = CString::new(path.to_str().unwrap()).unwrap();
    unsafe { VipNSInit(nic, path.as_ptr().cast_mut().cast()) }
}

fn by_name(nic: Handle, name: &CStr, index: u64) -> Result<[u8; 4], Return> {
    let mut found = Address::new(&[], &[]);
    match unsafe { VipNSGetHostByName(nic, name.as_ptr(), found.pointer(), index) } {
        Return::Success => Ok(found.0[4..8].try_into().unwrap()),
        code => Err(code),
    }
}

fn by_address(nic: Handle, [a, b, c, d]: [u8; 4]) -> Result<String, Return> {
    let (mut address, mut name, mut length) =
        (Address::new(&[a, b, c, d, 0, 0], &[]), [0; 256], 256);
    match unsafe {
        VipNSGetHostByAddr(
            nic,
            address.pointer(),
            name.as_mut_ptr().cast(),
            &mut length,
        )
    } {
        Return::Success => Ok(String::from_utf8(name[..length as usize].to_vec()).unwrap()),
        code => Err(code),
    }
}

#[test]
fn a_hosts_file_comes_before_the_cluster_and_that_before_the_system() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let hosts = "192.0.2.1 twin.invalid\n192.0.2.2 twin.invalid node1\n192.0.2.1 twin.invalid\n10.0.0.1 head\n";
    std::fs::write(&file, hosts).unwrap();
    on_one_node(|_| {
        let (nic, other) = (open(), open());
        assert_eq!(init(nic, file.path()), Return::Success);
        let cards = [0, 1, 2].map(|index| by_name(nic, c" Twin.INVALID.\r\n", index));
        assert_eq!(
            cards,
            [
                Ok([192, 0, 2, 1]),
                Ok([192, 0, 2, 2]),
                Err(Return::ErrorNameService)
            ]
        );
        assert_eq!(by_name(nic, c"node1", 0), Ok([192, 0, 2, 2]));
        assert_eq!(by_name(other, c"node1", 0), Ok([10, 0, 0, 2]));
        assert_eq!(by_name(nic, c"node0", 0), Ok([10, 0, 0, 1]));
        assert_eq!(by_name(nic, c"localhost", 0), Ok([127, 0, 0, 1]));
        assert_eq!(by_address(nic, [10, 0, 0, 1]).unwrap(), "head");
        assert_eq!(by_address(nic, [10, 0, 0, 2]).unwrap(), "node1");
        assert!(
            by_address(nic, [127, 0, 0, 1])
                .unwrap()
                .starts_with("localhost")
        );

        // A file with a mistake changes nothing, and no file takes the place of the last.
        assert_eq!(
            init(nic, file.path().parent().unwrap()),
            Return::ErrorNameService
        );
        assert_eq!(by_name(nic, c"head", 0), Ok([10, 0, 0, 1]));
        assert_eq!(unsafe { VipNSInit(nic, null_mut()) }, Return::Success);
        assert_eq!(
            by_name(nic, c"twin.invalid", 0),
            Err(Return::ErrorNameService)
        );
        assert_eq!(
            [nic, other].map(|nic| VipCloseNic(nic)),
            [Return::Success; 2]
        );
    });
}
