/* Uses vipl_ext.h alone, in any dialect, with no card. */
#include <vipl_ext.h>

int main(void)
{
    VIP_EXT_VI_OPTIONS options = VIP_EXT_VI_OPTIONS_INIT;
    int is_plain = options.Size == sizeof options && options.SendDepth == 1024 &&
                   options.RecvDepth == 1024 && !options.Pool && !options.Flags;
    return !(is_plain && VipExtDestroyPool(options.Pool, NULL, NULL) == VIP_INVALID_PARAMETER);
}
