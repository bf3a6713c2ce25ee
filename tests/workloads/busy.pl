# busy.pl SECONDS: typical work for an interpreter.
use strict;
use warnings;

while ((times)[0] < $ARGV[0]) {
    my %counts;
    $counts{$_ % 97} .= sprintf("%x ", $_) for 1 .. 2000;
    s/([a-f]+)/\U$1/g for values %counts;
    my @sorted = sort { $counts{$a} cmp $counts{$b} } keys %counts;
}
