/* With no argument, lists the cases. With one, runs that case. $VIADUCT is the viaduct command. */
#include "cluster.h"

static struct test_case *cases, **end_of_cases = &cases;

void add_case(struct test_case *entry)
{
    *end_of_cases = entry;
    end_of_cases = &entry->next;
}

static void run(const struct test_case *chosen, char **arguments)
{
    if (chosen->time_scale && own_rank() < 0) {
        execl(getenv("VIADUCT"), "viaduct", "run", "-n", "2", "--time-scale", chosen->time_scale,
              "--", arguments[0], arguments[1], NULL);
        fail("cannot run $VIADUCT");
    }
    chosen->run();
    stop_cluster();
}

int main(int count, char **arguments)
{
    HERE;
    for (const struct test_case *each = cases; each; each = each->next) {
        char name[256];
        const char *topic = basename(each->file);
        snprintf(name, sizeof name, "%.*s::%s", (int)strcspn(topic, "."), topic, each->name);
        if (count == 1) {
            puts(name);
        } else if (!strcmp(name, arguments[1])) {
            run(each, arguments);
            return 0;
        }
    }
    if (count > 1)
        fail("there is no case %s; leave the name out to list them", arguments[1]);
    return 0;
}
