// For the length of a launch, turns a fault or an endless loop into a jump back to the launcher.
#pragma once
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

namespace simulator {

class Watchdog {
 public:
  sigjmp_buf escape;
  const char* volatile what;  // that went wrong
  void* volatile address;
  volatile int seconds_left;  // of CPU time

  void start() {
    active_ = this;
    thread_ = pthread_self();
    const stack_t stack{.ss_sp = stack_, .ss_flags = 0, .ss_size = sizeof stack_};
    sigaltstack(&stack, &outer_stack_);
    struct sigaction action{};
    action.sa_sigaction = handle;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    for (int i = 0; i < kSignalCount; ++i) sigaction(kSignals[i], &action, &outer_actions_[i]);
    const itimerval each_second{{1, 0}, {1, 0}};
    setitimer(ITIMER_VIRTUAL, &each_second, &outer_timer_);
  }

  void stop() {
    setitimer(ITIMER_VIRTUAL, &outer_timer_, nullptr);
    for (int i = 0; i < kSignalCount; ++i) {
      // A tick may still be on its way, and by default it would end the process.
      if (kSignals[i] == SIGVTALRM && outer_actions_[i].sa_handler == SIG_DFL)
        signal(SIGVTALRM, SIG_IGN);
      else
        sigaction(kSignals[i], &outer_actions_[i], nullptr);
    }
    sigaltstack(&outer_stack_, nullptr);
  }

  [[noreturn]] void fail(const char* reason, void* at = nullptr) {
    what = reason;
    address = at;
    siglongjmp(escape, 1);
  }

 private:
  static constexpr int kSignals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGVTALRM};
  static constexpr int kSignalCount = sizeof kSignals / sizeof(int);

  static void handle(int signal, siginfo_t* info, void*) {
    Watchdog& self = *active_;
    if (pthread_self() != self.thread_) {
      // Another thread's fault is not ours: it repeats, under the handler that was there before.
      for (int i = 0; i < kSignalCount; ++i) {
        if (kSignals[i] == signal && signal != SIGVTALRM)
          sigaction(signal, &self.outer_actions_[i], nullptr);
      }
      if (signal == SIGVTALRM) pthread_kill(self.thread_, signal);
    } else if (signal == SIGSEGV || signal == SIGBUS) {
      self.fail("made a bad memory access", info->si_addr);
    } else if (signal != SIGVTALRM) {
      self.fail(signal == SIGFPE ? "divided an integer by zero" : "trapped");
    } else if (self.seconds_left = self.seconds_left - 1; self.seconds_left <= 0) {
      self.fail("hung: its workgroup ran out of time");
    }
  }

  static inline Watchdog* active_;
  pthread_t thread_;
  stack_t outer_stack_;
  struct sigaction outer_actions_[kSignalCount];
  itimerval outer_timer_;
  char stack_[1 << 16];
};

}  // namespace simulator
