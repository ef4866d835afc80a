/* Rank 1 waits for a message that never comes. Rank 0 ends as a line of its input tells it to. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(void)
{
    int rank;
    char line[16] = "";
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank != 0)
        return MPI_Recv(line, 1, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    puts("ready");
    fflush(stdout);
    if (!fgets(line, sizeof line, stdin))
        pause();
    if (!strcmp(line, "kill\n"))
        raise(SIGKILL);
    return MPI_Abort(MPI_COMM_WORLD, 7);
}
