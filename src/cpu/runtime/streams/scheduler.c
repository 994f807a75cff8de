/* Waking a thread costs more than a small kernel, so submitting work wakes none. While the program
 * is busy, one of our threads, the lookout, looks at the ready list at every tick, and takes what
 * has lain there for a whole one. Once it takes something, another thread becomes the lookout: so
 * kernels and host functions that wait for one another always come to run side by side. */
#include "cpu/runtime/streams/scheduler.h"

#include "base/fatal.h"
#include "base/settings.h"
#include "base/shuffle.h"
#include "base/thread.h"
#include "cpu/debug/debug.h"
#include "cpu/runtime/devices/device.h"

#include <sched.h>
#include <time.h>

#define NANOSECONDS_PER_SECOND 1000000000u
#define TICK_NANOSECONDS 200000u
#define LONGEST_TICK_NANOSECONDS (8 * TICK_NANOSECONDS)
#define QUIET_TICKS 20      /* without new work, before the lookout sleeps */
#define CROWDED_TICKS 50    /* between starts while every core has work already */
#define SHUFFLING_TICKS 500 /* under --schedule, so that the order is left to those who wait */
#define MAX_RUNNERS 256

typedef struct JobEdge {
    Job *from; /* null once that has finished */
    Job *to;
    struct JobEdge *next_in, *next_out;
} JobEdge;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct { Job *first, **end; } ready = {.end = &ready.first};

static unsigned running, running_host_functions;
static unsigned held_back; /* of those: the watchers let earlier work go first */
static _Atomic uint64_t unfinished_kernels;

static struct {
    pthread_cond_t progress;
    unsigned asleep;
    uint64_t last_id;
} waiters = {.progress = PTHREAD_COND_INITIALIZER};

static struct {
    pthread_cond_t alarm, vacancy;
    bool is_present, is_summoned, is_asleep;
    uint64_t tick, needed_tick, start_tick;
    unsigned runners, spare_runners;
} lookout = {.alarm = PTHREAD_COND_INITIALIZER, .vacancy = PTHREAD_COND_INITIALIZER};

static void runner(void *unused);

/* ---- The graph of jobs ---- */

Job *job_new(Task *task, cudaStream_t stream) {
    Job *job = HEAP_NEW(Job);
    job->task = task_retain(task);
    job->stream = stream;
    job->references = 1;
    return job;
}

Job *job_retain(Job *job) {
    if (job) job->references++;
    return job;
}

void job_release(Job *job) {
    if (!job || --job->references > 0) return;
    watch_release(job->watched);
    free(job);
}

void job_assign(Job **slot, Job *job) {
    Job *old = *slot;
    *slot = job_retain(job);
    job_release(old);
}

void job_after(Job *job, Job *earlier) {
    if (earlier && earlier->watched)
        ARRAY_PUSH(&job->watched_before, watch_retain(earlier->watched));
    if (!earlier || earlier->state == JOB_FINISHED) return;
    JobEdge *edge = HEAP_NEW(JobEdge);
    *edge = (JobEdge){earlier, job, job->edges_in, earlier->edges_out};
    job->edges_in = earlier->edges_out = edge;
    job->blockers++;
}

static bool is_kernel(const Job *job) {
    return job->task && job->task->type->kind == WORK_KERNEL;
}

/* Has the lookout start a ready job without delay. */
static void urge(Job *job) {
    if (job->is_urgent) return;
    job->is_urgent = true;
    pthread_cond_signal(&lookout.alarm);
}

/* A job with something to run joins the ready list. Any other is pushed on `*finishing`. */
static void unblock(Job *job, Job **finishing) {
    while (job->edges_in) {
        JobEdge *edge = job->edges_in;
        job->edges_in = edge->next_in;
        free(edge);
    }
    if (job->task && job->task->type->run) {
        job->state = JOB_READY;
        job->ready_tick = lookout.tick;
        *ready.end = job;
        ready.end = &job->next;
        if (job->watched && !is_shuffling() && (held_back || watch_may_hold_host())) urge(job);
    } else {
        job->finished_at = clock_now();
        job->next = *finishing;
        *finishing = job;
    }
}

static void finish_all(Job *finishing) {
    while (finishing) {
        Job *job = finishing;
        finishing = job->next;
        job->state = JOB_FINISHED;
        if (job->task && job->task->type->complete) job->task->type->complete(job->task);
        if (is_kernel(job)) unfinished_kernels--;
        task_release(job->task);
        job->task = NULL;
        for (JobEdge *edge = job->edges_out, *next; edge; edge = next) {
            next = edge->next_out;
            edge->from = NULL;
            if (--edge->to->blockers == 0) unblock(edge->to, &finishing);
        }
        if (job->is_awaited && waiters.asleep) pthread_cond_broadcast(&waiters.progress);
        job_release(job);
    }
}

static void issue_to_watchers(Job *job) {
    if (!checking(CHECK_INIT | CHECK_RACES)) return;
    const Task *task = job->task;
    WorkFacts facts = {WORK_MARKER,     current_call.name, call_site(),
                       job->graph_site, job->stream,       .device = device_current()->index};
    if (task)
        facts = (WorkFacts){task->type->kind, task->call,   task->site,   job->graph_site,
                            job->stream,      task->device, task->kernel, clock_now()};
    job->watched = watch_issue(&facts, job->watched_before.items, job->watched_before.count);
    if (job->watched && task && task->type->announce) task->type->announce(task, job);
    for (size_t i = 0; i < job->watched_before.count; i++)
        watch_release(job->watched_before.items[i]);
    ARRAY_FREE(&job->watched_before);
}

cudaError_t job_submit(Job *job) {
    Task *task = job->task;
    cudaError_t error = task && task->type->prepare ? task->type->prepare(task, job) : cudaSuccess;
    if (error != cudaSuccess) {
        job->task = NULL;
        task_release(task);
    }
    issue_to_watchers(job);
    if (is_kernel(job)) unfinished_kernels++;
    Job *finishing = NULL;
    job_retain(job);
    if (job->blockers == 0) unblock(job, &finishing);
    finish_all(finishing);
    return error;
}

Job *job_start(Task *task, Job *earlier) {
    Job *job = job_new(task, NULL);
    job_after(job, earlier);
    job_submit(job);
    return job;
}

/* ---- Running ---- */

static void summon_lookout(void) {
    if (lookout.spare_runners > 0) {
        pthread_cond_signal(&lookout.vacancy);
    } else if (lookout.runners < MAX_RUNNERS && thread_start("culprit-stream", runner, NULL)) {
        lookout.runners++;
    } else if (lookout.runners == 0) {
        fatal("cannot start a thread for CUDA streams; raise `ulimit -u` or `ulimit -v`");
    }
    lookout.is_summoned = true;
}

/* Before the lock is let go: makes sure that ready work will be seen. */
static void attend(void) {
    if (!ready.first) return;
    lookout.needed_tick = lookout.tick;
    if (lookout.is_asleep) {
        lookout.is_asleep = false;
        pthread_cond_signal(&lookout.alarm);
    } else if (!lookout.is_present && !lookout.is_summoned) {
        summon_lookout();
    }
}

void scheduler_lock(void) {
    pthread_mutex_lock(&lock);
}

void scheduler_unlock(void) {
    attend();
    pthread_mutex_unlock(&lock);
}

/* A failed device drops its work, but the program's own functions still hear of that. */
static void perform(const Job *job) {
    const Task *task = job->task;
    if (task->type->kind == WORK_CALLBACK || device_at(task->device)->sticky == cudaSuccess) {
        watch_begin(job->watched);
        unsigned ticket = memory_begin_access();
        debug_work_begins();
        task->type->run(task, job);
        debug_work_ends();
        memory_end_access(ticket);
    }
    watch_end(job->watched);
}

/* Takes the job that `link` points to off the ready list, and runs it. */
static void run(Job **link) {
    Job *job = *link;
    *link = job->next;
    if (!*link) ready.end = link;
    job->next = NULL;
    job->state = JOB_RUNNING;

    bool is_host_function = job->task->type->kind == WORK_CALLBACK;
    running++;
    running_host_functions += is_host_function;
    bool is_held_back = watch_would_hold(job->watched);
    held_back += is_held_back;
    if (held_back && ready.first) urge(ready.first);
    scheduler_unlock();
    perform(job);
    scheduler_lock();
    running--;
    held_back -= is_held_back;
    running_host_functions -= is_host_function;
    finish_all(job);
}

/* False if the deadline passed. */
static bool sleep_until(pthread_cond_t *condition, uint64_t deadline) {
    struct timespec time = {deadline / NANOSECONDS_PER_SECOND, deadline % NANOSECONDS_PER_SECOND};
    return pthread_cond_clockwait(condition, &lock, CLOCK_MONOTONIC, &time) == 0;
}

/* ---- Our own threads ---- */

static Job **overdue_job(unsigned cores) {
    for (Job **link = &ready.first; *link; link = &(*link)->next)
        if ((*link)->is_urgent) return link;
    if (!ready.first) return NULL;
    uint64_t since = ready.first->ready_tick, patience = 1;
    if (running >= cores || is_shuffling()) {
        since = max_u64(since, lookout.start_tick);
        patience = is_shuffling() ? SHUFFLING_TICKS : CROWDED_TICKS;
    }
    return lookout.tick - since > patience ? &ready.first : NULL;
}

/* Ticks lengthen while the program runs all of its work itself, since each takes a core from it. */
static Job **look_out(unsigned cores) {
    uint64_t tick_length = TICK_NANOSECONDS;
    Job **link;
    while (!(link = overdue_job(cores))) {
        if (!ready.first && lookout.tick - lookout.needed_tick > QUIET_TICKS) {
            lookout.is_asleep = true;
            while (lookout.is_asleep) pthread_cond_wait(&lookout.alarm, &lock);
        } else if (!sleep_until(&lookout.alarm,
                                clock_now() + (ready.first ? TICK_NANOSECONDS : tick_length))) {
            lookout.tick++;
            tick_length = min_u64(2 * tick_length, LONGEST_TICK_NANOSECONDS);
        }
    }
    lookout.start_tick = lookout.tick;
    return link;
}

static void runner(void *unused) {
    (void)unused;
    unsigned cores = thread_usable_cores();
    scheduler_lock();
    for (;;) {
        lookout.spare_runners++;
        while (lookout.is_present) pthread_cond_wait(&lookout.vacancy, &lock);
        lookout.spare_runners--;
        lookout.is_present = true;
        lookout.is_summoned = false;
        Job **link = look_out(cores);
        lookout.is_present = false;
        run(link);
        while (ready.first) run(&ready.first);
    }
}

void scheduler_hurry(void) {
    if (ready.first && running == 0) urge(ready.first);
    scheduler_unlock();
    sched_yield();
    scheduler_lock();
}

bool scheduler_is_computing(void) {
    return ready.first || running > running_host_functions;
}

bool scheduler_has_kernels(void) {
    return unfinished_kernels > 0;
}

/* ---- Waiting ---- */

/* A waiter may run only what its wait depends on: other work might wait for the waiter. */
static void mark_wanted(Job *job, uint64_t waiter) {
    static Jobs stack;
    job->wanted_by = waiter;
    ARRAY_PUSH(&stack, job);
    while (stack.count > 0) {
        for (JobEdge *edge = stack.items[--stack.count]->edges_in; edge; edge = edge->next_in) {
            if (!edge->from || edge->from->wanted_by == waiter) continue;
            edge->from->wanted_by = waiter;
            ARRAY_PUSH(&stack, edge->from);
        }
    }
}

/* The oldest, or under --schedule any one of them. */
static Job **wanted_job(uint64_t waiter) {
    static uint64_t draws;
    Job **chosen = NULL;
    uint64_t seen = 0;
    for (Job **link = &ready.first; *link; link = &(*link)->next) {
        if ((*link)->wanted_by != waiter) continue;
        if ((*link)->task->type->kind == WORK_CALLBACK)
            urge(*link); /* the program expects its host functions on another thread */
        else if (!is_shuffling())
            return link;
        else if (shuffle_draw(draws++) % ++seen == 0)
            chosen = link;
    }
    return chosen;
}

void job_wait(Job *job) {
    if (job->state == JOB_FINISHED) return;
    uint64_t waiter = ++waiters.last_id;
    mark_wanted(job, waiter);
    job->is_awaited = true;
    while (job->state != JOB_FINISHED) {
        Job **link = wanted_job(waiter);
        if (link) {
            run(link);
            if (ready.first && waiters.asleep) pthread_cond_broadcast(&waiters.progress);
        } else {
            attend();
            waiters.asleep++;
            pthread_cond_wait(&waiters.progress, &lock);
            waiters.asleep--;
        }
    }
}

bool job_wait_briefly(Job *job, uint64_t nanoseconds) {
    uint64_t deadline = clock_now() + nanoseconds;
    job->is_awaited = true;
    attend();
    waiters.asleep++;
    while (job->state != JOB_FINISHED && sleep_until(&waiters.progress, deadline)) continue;
    waiters.asleep--;
    return job->state == JOB_FINISHED;
}
