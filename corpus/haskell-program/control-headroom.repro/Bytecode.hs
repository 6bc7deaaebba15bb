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

data Box1 = Box1 T0

consume2 :: Env -> Seen
consume2 e =
  case case byControl e (\e -> case case case pause e 1# of { _ ->
          -7046029254386353131# } of { !r2 ->
        case pause e 6# of { _ ->
        case ballast e of { Ballast m3 m4 _ _ ->
        case pause e 5# of { _ ->
        case kept " 5a ba11a57"# (SeeWord8 m3 (SeeLifted peekBox m4 End)) of { _ ->
        r2 } } } } } of { !r7 ->
      case pause e 8# of { _ ->
      Box1 r7 } }) of { Box1 r9 ->
    r9 } of { !x10 ->
  (SeeInt x10 End) }
