// Counts the cycles that a wave's LDS accesses lose to bank conflicts.
#pragma once

namespace simulator {

// Mirrored by runtime/lds_banks.py, which has each target's rules. Reads come first, then writes.
struct Banks {
  unsigned count[2];
  unsigned char phase[2][3][64];  // in which each lane is served, for 4, 8 and 16 bytes
  unsigned long long accesses[2], lost_cycles[2];
};

// Lanes run one after another, so each lane's nth access since they last met is one instruction.
class BankCounter {
 public:
  // Returns whether there was room.
  bool note(unsigned lane, unsigned offset, unsigned bytes, bool writes) {
    if (noted_[lane] == kMostAccesses) return false;
    accesses_[noted_[lane]++][lane] = {offset / 4, (bytes + 3) / 4, writes};
    return true;
  }

  void forget() { __builtin_memset(noted_, 0, sizeof noted_); }

  void settle(Banks& banks) {
    for (unsigned nth = 0; count(banks, nth);) ++nth;
    forget();
  }

 private:
  static constexpr unsigned kLanes = 64, kMostPhases = 8, kMostBanks = 64, kMostAccesses = 1024;

  struct Access {
    unsigned word, words;
    bool writes;
  };

  // A phase takes a cycle for each different word in its busiest bank.
  bool count(Banks& banks, unsigned nth) const {
    unsigned char load[kMostPhases][kMostBanks] = {}, cycles[kMostPhases] = {};
    const Access *all = accesses_[nth], *any = nullptr;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      if (noted_[lane] <= nth) continue;
      const auto [word, words, writes] = *(any = all + lane);
      const unsigned char* phases = banks.phase[writes][words > 2 ? 2 : words - 1];
      const unsigned phase = phases[lane];
      bool shared = false;
      for (unsigned other = 0; other < lane; ++other)
        shared |= noted_[other] > nth && phases[other] == phase && all[other].word == word;
      for (unsigned i = 0; i < words && !shared; ++i) {
        const unsigned char waiting = ++load[phase][(word + i) % banks.count[writes]];
        if (waiting > cycles[phase]) cycles[phase] = waiting;
      }
    }
    if (!any) return false;
    ++banks.accesses[any->writes];
    for (unsigned taken : cycles) banks.lost_cycles[any->writes] += taken - (taken > 0);
    return true;
  }

  Access accesses_[kMostAccesses][kLanes];
  unsigned noted_[kLanes];
};

}  // namespace simulator
