/* What is written through one spelling of a descriptor's members is read through the other. */
#include <vipl.h>

int main(void)
{
    static VIP_DESCRIPTOR descriptor;
    descriptor.CS.Length = 7;
    descriptor.Control.Control = VIP_CONTROL_IMMEDIATE;
    descriptor.DS[0].Local.Data.Address = &descriptor;
    descriptor.Data[0].Handle = 8;
    descriptor.Data[1].Length = 9;
    return !(sizeof descriptor == 64 && descriptor.Control.Length == 7 &&
             descriptor.CS.Control == VIP_CONTROL_IMMEDIATE &&
             descriptor.Data[0].Data.Address == &descriptor &&
             descriptor.DS[0].Remote.Handle == 8 && descriptor.DS[1].Local.Length == 9);
}
