// Runs a grid on one CPU core, with a fiber for each thread.
//
// The order is hostile: workgroups come in a shuffled order, each finds LDS full of NaNs, and a
// wave runs as far ahead of the others as barriers let it.
#include <sys/mman.h>

#include "simulator/banks.h"
#include "simulator/fiber.h"
#include "simulator/matrix_unit.h"
#include "simulator/random.h"
#include "simulator/watchdog.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace simulator {

// Mirrored by runtime/simulator.py.
struct Launch {
  void (*kernel)(const void*);
  const void* arguments;
  unsigned grid[3], block[3];
  unsigned lds_bytes, wave_size, seed, seconds;
  const char* failure;
  void* failed_address;
  DeclaredLds (*declared_lds)();  // null for a kernel that uses the interface's
  Banks* banks;                   // null unless conflicts are to be counted
};

namespace {

constexpr unsigned kMaxThreads = 1024, kMaxLdsBytes = 256 << 10;
constexpr unsigned long kPage = 4096, kStackBytes = 256 << 10;

enum class State { running, at_barrier, in_wave_operation, in_exchange, returned };

struct Fiber {
  Context context;
  State state;
  unsigned long long offered, received;
  decltype(Interface::note_lds) note_lds;
};

Interface interface;
Launch* launch;
Watchdog watchdog;
MatrixUnit matrix_unit;
BankCounter bank_counter;
Random random;
Context scheduler;
Fiber fibers[kMaxThreads];
LaneOperands operands[kMaxThreads];
const Multiplication* multiplications[kMaxThreads];
int shuffle_sources[kMaxThreads];
unsigned exchange_lines[kMaxThreads];
Offers offers;
DeclaredLds lds;
char *stacks, *lds_end;

__attribute__((always_inline)) inline Fiber& wait(State state) {
  Fiber& fiber = fibers[interface.thread];
  fiber.state = state;
  switch_context(&fiber.context, &scheduler);
  return fiber;
}

void barrier() { wait(State::at_barrier); }
void wave_barrier() { wait(State::in_wave_operation); }

unsigned long long shuffle(unsigned long long value, int from_lane) {
  fibers[interface.thread].offered = value;
  shuffle_sources[interface.thread] = from_lane;
  return wait(State::in_wave_operation).received;
}

void multiply(const Multiplication* what, const void* firsts, const void* seconds, void* sums) {
  multiplications[interface.thread] = what;
  operands[interface.thread] = {firsts, seconds, sums};
  wait(State::in_wave_operation);
}

const Offers* exchange(unsigned long long value, unsigned line) {
  fibers[interface.thread].offered = value;
  exchange_lines[interface.thread] = line;
  wait(State::in_exchange);
  return &offers;
}

void note_lds(unsigned offset, unsigned bytes, bool writes) {
  if (!bank_counter.note(interface.thread % launch->wave_size, offset, bytes, writes))
    watchdog.fail("made too many LDS accesses in a row to count their conflicts");
}

void in_k_loop(bool inside) {
  interface.note_lds = inside && launch->banks ? note_lds : nullptr;
  fibers[interface.thread].note_lds = interface.note_lds;
}

void thread_main() {
  launch->kernel(launch->arguments);
  wait(State::returned);
}

// Lets go the lanes that wait at the earliest line. Returns whether there were any.
bool complete_exchange(unsigned first, unsigned lanes) {
  unsigned earliest = ~0u;
  for (unsigned thread = first; thread < first + lanes; ++thread) {
    if (fibers[thread].state == State::in_exchange && exchange_lines[thread] < earliest)
      earliest = exchange_lines[thread];
  }
  offers = {};
  for (unsigned lane = 0; lane < lanes; ++lane) {
    Fiber& fiber = fibers[first + lane];
    if (fiber.state != State::in_exchange || exchange_lines[first + lane] != earliest) continue;
    offers.lanes |= 1ull << lane;
    offers.values[lane] = fiber.offered;
    fiber.state = State::running;
  }
  return offers.lanes;
}

// Does what the waiting lanes of a wave asked for. Returns whether any was waiting.
bool complete_wave_operation(unsigned first, unsigned lanes) {
  unsigned waiting = 0, multiplying = 0;
  const Multiplication* what = multiplications[first];
  for (unsigned thread = first; thread < first + lanes; ++thread) {
    Fiber& fiber = fibers[thread];
    if (fiber.state != State::in_wave_operation) continue;
    ++waiting;
    multiplying += multiplications[thread] != nullptr;
    multiplications[thread] = nullptr;
    fiber.received = fibers[first + (shuffle_sources[thread] & (launch->wave_size - 1))].offered;
    fiber.state = State::running;
  }
  if (multiplying) {
    if (multiplying != launch->wave_size)
      watchdog.fail("ran a matrix instruction on part of a wave");
    if (const char* failure = matrix_unit.multiply(*what, operands + first)) watchdog.fail(failure);
  }
  return waiting;
}

// Runs a wave to its next barrier. Returns whether it is waiting there.
bool run_wave(unsigned first, unsigned lanes) {
  bool at_barrier = false;
  for (unsigned thread = first; thread < first + lanes; ++thread) {
    if (fibers[thread].state == State::at_barrier) fibers[thread].state = State::running;
  }
  do {
    const unsigned scramble = random.below(launch->wave_size);
    for (unsigned i = 0; i < launch->wave_size; ++i) {
      const unsigned lane = i ^ scramble;
      if (lane >= lanes || fibers[first + lane].state != State::running) continue;
      interface.thread = first + lane;
      interface.note_lds = fibers[first + lane].note_lds;
      switch_context(&scheduler, &fibers[first + lane].context);
      at_barrier |= fibers[first + lane].state == State::at_barrier;
    }
    if (launch->banks) bank_counter.settle(*launch->banks);
  } while ((launch->declared_lds && complete_exchange(first, lanes)) ||
           complete_wave_operation(first, lanes));
  return at_barrier;
}

void run_workgroup() {
  const unsigned threads = launch->block[0] * launch->block[1] * launch->block[2];
  const unsigned wave = launch->wave_size, waves = (threads + wave - 1) / wave;
  __builtin_memset(lds.start, 0xff, lds.dynamic + launch->lds_bytes - lds.start);
  for (unsigned thread = 0; thread < threads; ++thread) {
    // Staggered, so that the stacks do not all fall into the same cache sets.
    char* top = stacks + (thread + 1) * kStackBytes - thread % 256 * 448;
    fibers[thread] = {new_context(top, thread_main), State::running, ~0ull, 0};
    multiplications[thread] = nullptr;
  }
  watchdog.seconds_left = launch->seconds;
  unsigned order[kMaxThreads / 32];
  for (bool unfinished = true; unfinished;) {
    for (unsigned i = 0; i < waves; ++i) {
      const unsigned other = random.below(i + 1);
      order[i] = i == other ? i : order[other];
      order[other] = i;
    }
    unfinished = false;
    for (unsigned i = 0; i < waves; ++i) {
      const unsigned first = order[i] * wave;
      unfinished |= run_wave(first, threads - first < wave ? threads - first : wave);
    }
  }
}

void run_grid() {
  const unsigned* grid = launch->grid;
  const unsigned long long count = 1ull * grid[0] * grid[1] * grid[2],
                           step = random.coprime_step(count);
  unsigned long long id = random.below(count);
  char* const unasked = lds.dynamic + launch->lds_bytes;
  __builtin_memset(unasked, 0xff, lds.end - unasked);
  for (unsigned long long i = 0; i < count; ++i, id = (id + step) % count) {
    interface.workgroup[0] = id % grid[0];
    interface.workgroup[1] = id / grid[0] % grid[1];
    interface.workgroup[2] = id / grid[0] / grid[1];
    run_workgroup();
  }
  for (const char* at = unasked; launch->declared_lds && at < lds.end; ++at) {
    if (*at != '\xff') watchdog.fail("or one before it wrote past the launch's shared_bytes");
  }
}

// `count` blocks, each of which starts with a page that faults, as does the page after the last.
char* guarded_blocks(unsigned long count, unsigned long bytes) {
  char* start = (char*)mmap(nullptr, count * bytes + kPage, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  for (unsigned long i = 0; i < count; ++i) {
    mprotect(start + i * bytes + kPage, bytes - kPage, PROT_READ | PROT_WRITE);
  }
  return start;
}

}  // namespace

EXPORT const Interface* hw_interface() { return &interface; }

// One at a time. On failure the interface still says which thread was running.
EXPORT void hw_launch(Launch* what) {
  if (!stacks) {
    stacks = guarded_blocks(kMaxThreads, kStackBytes);
    lds_end = guarded_blocks(1, kMaxLdsBytes) + kMaxLdsBytes;
  }
  launch = what;
  random = {what->seed};
  interface = {.block = {what->block[0], what->block[1], what->block[2]},
               .grid = {what->grid[0], what->grid[1], what->grid[2]},
               .lds = lds_end - (what->lds_bytes + 15) / 16 * 16,
               .barrier = barrier,
               .wave_barrier = wave_barrier,
               .shuffle = shuffle,
               .multiply = multiply,
               .exchange = exchange,
               .in_k_loop = in_k_loop};
  bank_counter.forget();
  lds = what->declared_lds ? what->declared_lds()
                           : DeclaredLds{interface.lds, interface.lds, lds_end};
  watchdog.what = nullptr;
  watchdog.seconds_left = what->seconds;
  if (!sigsetjmp(watchdog.escape, 1)) {
    watchdog.start();
    run_grid();
  }
  watchdog.seconds_left = what->seconds + 1;
  watchdog.stop();
  launch->failure = watchdog.what;
  launch->failed_address = watchdog.address;
}

// Where a slot of a lane lies in an operand or in the sums, for checks against AMD's tables.
EXPORT Position hw_position(const Instruction* what, bool in_sums, int lane, int slot) {
  return in_sums ? sum_position(*what, lane, slot) : operand_position(*what, lane, slot);
}

}  // namespace simulator
