{-# LANGUAGE ExtendedLiterals, GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes #-}
{-# OPTIONS_GHC -fno-break-points -O0 #-}
module Bytecode where
import GHC.Exts
import GHC.Int
import GHC.Word
import Support

witnessBytecode :: () -> ()
witnessBytecode unit = opaque (opaque unit)

type T0 = Int#

data C1 where
  C1 :: Int# -> C1

open2 :: C1 -> Env -> T0
open2 !c e =
  case c of { (C1 p0) ->
  p0 }

consume3 :: (C1 -> Env -> T0) -> Env -> Seen
consume3 k1 e =
  case case -7046029254386353131# of { !x1 ->
    case (opaque C1 x1) of { !c2 ->
    k1 c2 e } } of { !x3 ->
  (SeeInt x3 End) }
