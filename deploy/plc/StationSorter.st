(* The PLC's side of station's handshake, version 1, in IEC 61131-3 Structured Text. See docs/plc-program.md.

   Call one instance once in every scan, of 10 ms or less. A photo eye ahead of the camera finds each slab's nose and
   tail, and the encoder follows it to the gate. Every distance is in encoder counts, downstream from that eye.
   Whatever goes wrong, Lane is 0: the manual lane. *)

FUNCTION_BLOCK StationSorter
VAR_INPUT
    FromStation : ARRAY[0..13] OF INT; (* The holding registers at write_address. *)
    Encoder : UINT;      (* The low 16 bits of the belt's counter. It rises as the belt runs forward. *)
    Eye : BOOL;          (* TRUE while a slab covers the photo eye. Debounce it in the input module. *)
    Product : INT;       (* 0..32767. It is stored with a slab as its nose reaches the eye. *)
    Forget : BOOL;       (* TRUE whenever slabs may have been moved by hand, as with an open guard. *)
    ViewStart : DINT;    (* Where the camera's view begins. *)
    ViewEnd : DINT;      (* Where it ends. *)
    Margin : DINT;       (* The most that a position can be wrong: one scan's travel, the eye's delay and slip. *)
    GateAt : DINT;       (* A slab's lane is set as its nose gets here, *)
    GateClear : DINT;    (* and holds until its tail has passed here, or the next slab needs the gate. *)
    MostBack : DINT;     (* If the belt runs back further than this, the slabs are forgotten. *)
    HighestLane : INT;   (* The sorter has lanes 1 to this. *)
END_VAR
VAR_OUTPUT
    ToStation : ARRAY[0..9] OF INT; (* Move it to the holding registers at read_address, in one move. *)
    Trigger : BOOL;      (* TRUE for one scan. Wire it to the camera if the station has a hardware trigger. *)
    Lane : INT;          (* For the slab at the gate. *)
    StationReady : BOOL;
    StationSilent : BOOL; (* Raise an alarm. *)
    StationAlarm : INT;  (* See docs/alarms.md. *)
END_VAR
VAR RETAIN
    epoch : INT;
END_VAR
VAR
    started : BOOL;
    block : ARRAY[0..13] OF INT;
    station : ARRAY[0..13] OF INT; (* The latest valid block. *)
    valid : BOOL;
    beatMoved : BOOL;
    silence : TON;
    check : DINT;
    i : INT;

    (* Up to 32 slabs between eye and gate, in a ring. A slab in it has number 0 until it is named. *)
    used : ARRAY[0..31] OF BOOL;
    nose : ARRAY[0..31] OF DINT;
    tail : ARRAY[0..31] OF DINT;
    stone : ARRAY[0..31] OF INT;
    number : ARRAY[0..31] OF INT;
    fired : ARRAY[0..31] OF BOOL;
    answered : ARRAY[0..31] OF BOOL;
    atGate : ARRAY[0..31] OF BOOL;
    grade : ARRAY[0..31] OF INT;
    newest : INT;

    lastEncoder : DINT;
    travel : DINT;
    ranBack : DINT;
    eyeWas : BOOL;
    measuring : BOOL; (* The newest slab still covers the eye. *)
    toClear : DINT;   (* The belt must run this far before no forgotten slab can be in view. *)
    nearest : DINT;   (* The nose of the slab that came to the gate last. *)
    inZone : INT;
    alone : INT;
    shown : INT;      (* The place in the ring of the slab whose key is published, or -1. *)
    lastNumber : INT;
    beat : INT;
    ackSlab : INT;
    ackVerdict : INT;
    unanswered : INT;
END_VAR

(* Copy the station block, check the copy, and use only the copy. *)
block := FromStation;
valid := block[0] = 21249;
check := 1;
FOR i := 0 TO 12 DO
    IF block[i] < 0 THEN
        valid := FALSE;
    ELSE
        check := (check * 31 + INT_TO_DINT(block[i])) MOD 32749;
    END_IF;
END_FOR;
valid := valid AND check = INT_TO_DINT(block[13]) AND block[2] <= 3 AND block[8] <= 10 AND block[10] <= 10000;
beatMoved := valid AND block[1] <> station[1];
IF valid THEN
    station := block;
END_IF;
silence(IN := NOT beatMoved, PT := T#1000ms);
StationSilent := silence.Q;
StationReady := station[2] = 1 AND NOT StationSilent;
StationAlarm := station[3];

(* How far the belt has run since the last scan. *)
travel := UINT_TO_DINT(Encoder) - lastEncoder;
lastEncoder := UINT_TO_DINT(Encoder);
IF NOT started THEN
    travel := 0;
ELSIF travel > 32767 THEN
    travel := travel - 65536;
ELSIF travel < -32768 THEN
    travel := travel + 65536;
END_IF;
ranBack := MAX(ranBack - travel, 0);

(* Start a new epoch after a restart, on request, and when tracking fails. *)
IF NOT started OR Forget OR ranBack > MostBack OR (Eye AND NOT eyeWas AND used[(newest + 1) MOD 32]) THEN
    (* While Forget is held no slab is named, so one step of the epoch is enough. *)
    IF NOT started OR lastNumber <> 0 THEN
        epoch := epoch MOD 32767 + 1;
    END_IF;
    FOR i := 0 TO 31 DO
        used[i] := FALSE;
    END_FOR;
    started := TRUE;
    eyeWas := Eye;
    measuring := FALSE;
    ranBack := 0;
    toClear := ViewEnd + Margin;
    shown := -1;
    lastNumber := 0;
    ackSlab := 0;
    ackVerdict := 0;
ELSIF Eye AND eyeWas AND NOT measuring THEN
    toClear := ViewEnd + Margin;
ELSE
    toClear := MAX(toClear - travel, 0);
END_IF;

(* Follow the slabs. *)
FOR i := 0 TO 31 DO
    IF used[i] THEN
        nose[i] := nose[i] + travel;
        tail[i] := tail[i] + travel;
    END_IF;
END_FOR;
IF Eye AND NOT eyeWas THEN
    newest := (newest + 1) MOD 32;
    used[newest] := TRUE;
    nose[newest] := 0;
    stone[newest] := MAX(Product, 0);
    number[newest] := 0;
    fired[newest] := FALSE;
    answered[newest] := FALSE;
    atGate[newest] := FALSE;
    grade[newest] := 0;
    measuring := TRUE;
END_IF;
measuring := measuring AND Eye;
IF measuring THEN
    tail[newest] := 0;
END_IF;
eyeWas := Eye;

(* Take. A slab keeps the first result that is taken for it. *)
IF valid AND station[6] = epoch AND station[7] <> 0 AND station[7] <> ackSlab THEN
    ackSlab := station[7];
    ackVerdict := 2;
    FOR i := 0 TO 31 DO
        IF used[i] AND number[i] = ackSlab AND stone[i] = station[12] AND NOT atGate[i] THEN
            ackVerdict := 1;
            IF NOT answered[i] AND (station[8] = 1 OR station[8] = 2) AND station[9] <= HighestLane THEN
                grade[i] := station[9];
            END_IF;
            answered[i] := TRUE;
        END_IF;
    END_FOR;
END_IF;

(* Sort, by position alone. Count the slabs that may be fully in view. *)
Lane := 0;
nearest := 2147483647;
inZone := 0;
FOR i := 0 TO 31 DO
    IF used[i] AND nose[i] >= GateAt AND NOT atGate[i] THEN
        atGate[i] := TRUE;
        IF NOT answered[i] THEN
            unanswered := DINT_TO_INT((INT_TO_DINT(unanswered) + 1) MOD 32768);
        END_IF;
    END_IF;
    IF used[i] AND tail[i] >= MAX(GateAt, GateClear) THEN
        used[i] := FALSE;
    END_IF;
    IF used[i] AND atGate[i] AND nose[i] < nearest THEN
        nearest := nose[i];
        Lane := grade[i];
    END_IF;
    IF used[i] AND tail[i] >= ViewStart - Margin AND nose[i] <= ViewEnd + Margin THEN
        inZone := inZone + 1;
        alone := i;
    END_IF;
END_FOR;

(* Name a slab that is alone in the zone, and surely in view. A key that has gone is never shown again. *)
IF inZone <> 1 OR alone <> shown THEN
    shown := -1;
END_IF;
IF inZone = 1 AND number[alone] = 0 AND tail[alone] >= ViewStart + Margin AND toClear = 0 THEN
    lastNumber := lastNumber MOD 32767 + 1;
    number[alone] := lastNumber;
    shown := alone;
END_IF;

(* Fire once, when the slab is in the middle of the view and the station is armed for it. *)
Trigger := FALSE;
ToStation[4] := 0;
ToStation[5] := 0;
IF shown >= 0 THEN
    ToStation[4] := number[shown];
    ToStation[5] := stone[shown];
    IF station[4] = epoch AND station[5] = number[shown] AND nose[shown] + tail[shown] >= ViewStart + ViewEnd THEN
        Trigger := NOT fired[shown];
        fired[shown] := TRUE;
    END_IF;
END_IF;

beat := beat MOD 32767 + 1;
ToStation[0] := 20481;
ToStation[1] := beat;
ToStation[2] := station[1];
ToStation[3] := epoch;
ToStation[6] := ackSlab;
ToStation[7] := ackVerdict;
ToStation[8] := unanswered;
check := 1;
FOR i := 0 TO 8 DO
    check := (check * 31 + INT_TO_DINT(ToStation[i])) MOD 32749;
END_FOR;
ToStation[9] := DINT_TO_INT(check);
END_FUNCTION_BLOCK
